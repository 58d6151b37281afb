"""What spx raises. Each class is also the built-in exception that code written for SciPy would catch."""

from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of every failure. `status` is libspx's name for it."""

    status = "internal"


class InvalidError(Error, ValueError):
    status = "invalid"


class ShapeError(Error, ValueError):
    status = "shape"


class OperandError(Error, TypeError):
    """An operand of the wrong kind or type."""

    status = "type"


class BoundsError(Error, IndexError, ValueError):
    status = "index"


class ReadOnlyError(InvalidError, TypeError, AttributeError):
    """An attempt to write a matrix's entries in place, or to a copy that nothing holds."""


class NotFoundError(Error, LookupError):
    status = "not_found"


class UnsupportedError(Error, NotImplementedError):
    status = "unsupported"


class LimitError(Error, ValueError):
    status = "limit"


class OutOfMemoryError(Error, MemoryError):
    status = "no_memory"


class QuotaError(OutOfMemoryError):
    status = "quota"


class DeniedError(Error, PermissionError):
    status = "denied"


class CancelledError(Error):
    status = "cancelled"


class StaleError(Error):
    """An object that did not survive a fork or a restart, or a version that is gone."""

    status = "stale"


class FileError(Error, OSError):
    status = "io"


class FormatError(Error, ValueError):
    status = "format"


class DisconnectedError(Error, ConnectionError):
    status = "connection"


class DeviceLostError(DisconnectedError):
    status = "device_lost"


class PivotError(Error, LinAlgError):
    """A zero, missing or negative diagonal entry in a triangular solve or a factorisation."""

    status = "pivot"


class NoGPUWarning(UserWarning):
    """The daemon that this process started runs on the CPU."""


def class_of(status: str) -> type[Error]:
    """For the C modules."""
    classes = (value for value in globals().values() if isinstance(value, type) and issubclass(value, Error))
    return next((found for found in classes if found.status == status), Error)
