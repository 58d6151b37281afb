"""From whatever a caller passes to resident operands of one type, and from results back to the caller's kind."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _host
from ._connection import ensure_connected
from ._errors import InvalidError, OperandError, ShapeError
from ._host import DType, NDArray

if TYPE_CHECKING:
    from ._array import Array
    from ._matrix import Matrix

MOST_DIMENSIONS = 3
_NUMBERS = int | float | complex | np.number | np.bool_
_NUMPYS = np.ndarray | np.generic


def is_number(value: object) -> bool:
    return isinstance(value, _NUMBERS) or (
        isinstance(value, _NUMPYS) and value.ndim == 0 and _host.is_numeric(value.dtype)
    )


def is_matrix(value: Any) -> bool:
    return value._is_sparse if isinstance(value, _core.Resident) else _host.is_sparse(value)  # type: ignore[attr-defined]


class Upload:
    """What the matrices on one uploaded pattern know of the order that its values came in."""

    def __init__(self, format: str, count: int, process: int) -> None:
        self.format, self.count, self.process = format, count, process
        self.has_shown_another_order = False


def upload(name: str, array: NDArray) -> Array:
    """`array` has a type that spx serves."""
    if array.ndim > MOST_DIMENSIONS:
        raise ShapeError(f"{name} has {array.ndim} dimensions, and spx takes at most {MOST_DIMENSIONS}")
    by_column = array.ndim == 2 and array.flags.f_contiguous and not array.flags.c_contiguous
    elements = _host.raw_bytes(array if by_column else np.ascontiguousarray(array))
    ensure_connected()
    resident: Array = _core.upload(
        elements, dtype=_host.name_of(array.dtype), order="col" if by_column else "row", shape=array.shape
    )
    return resident


def filled(shape: tuple[int, ...], value: complex, dtype: DType) -> Array:
    ensure_connected()
    resident: Array = _core.submit("fill", ..., alpha=value, dtype=_host.name_of(dtype), shape=shape)
    return resident


def scalar_like(x: _core.Resident, value: float) -> Array:
    resident: Array = _core.submit("fill", ..., alpha=float(value), dtype=x._type)
    return resident


def cast(x: Any, dtype: DType) -> Any:
    """A matrix keeps its latest cast, and so that cast's plans, for the next product."""
    name = _host.name_of(dtype)
    if x._type == name:
        return x
    if not x._is_sparse:
        return _core.submit("cast", ..., x, dtype=name)
    x = x._share()
    key, kept = x._notes.get("cast", (None, None))
    if key != (name, os.getpid()):
        kept = _core.submit("cast", ..., x, dtype=name)
        kept._wait()
        x._notes["cast"] = (name, os.getpid()), kept
    return kept


def dense(name: str, value: Any, dtype: DType | None = None) -> Array:
    if is_matrix(value):
        raise OperandError(f"{name} must be dense, but is sparse")
    if isinstance(value, _core.Resident):
        resident: Array = value if dtype is None else cast(value, dtype)  # type: ignore[assignment]
        return resident
    if type(value) is float and dtype is not None and dtype.kind != "i":
        return filled((), value, dtype)
    return upload(name, _host.convert(name, _host.dense(name, value), dtype))


def indices(name: str, value: Any) -> Array:
    return dense(name, value) if isinstance(value, _core.Resident) else upload(name, _host.indices(name, value))


def assemble(parts: _host.Sparse, dtype: DType | None, names: tuple[str, str, str]) -> Matrix:
    """Waits, so that a bad index is raised here."""
    values = dense(names[0], parts.values, dtype)
    rows, columns = indices(names[1], parts.rows), indices(names[2], parts.columns)
    if rows.dtype != columns.dtype:
        rows, columns = (cast(index, _host.dtype_of("i64")) for index in (rows, columns))
    a: Matrix = _core.submit("assemble", ..., rows, columns, values, format=parts.format, shape=parts.shape)
    a._wait()
    a._notes["upload"] = Upload(parts.format, values.size, os.getpid())
    return a


def assemble_sorted(parts: _host.Sparse) -> Matrix:
    a = assemble(parts, None, ("data", "indptr", "indices"))
    del a._notes["upload"]
    return a


def sparse(name: str, value: Any, dtype: DType | None = None) -> Matrix:
    if not is_matrix(value):
        raise OperandError(f"{name} must be a sparse matrix, not {type(value).__name__}; see spx.matrix")
    if isinstance(value, _core.Resident):
        resident: Matrix = value if dtype is None else cast(value, dtype)  # type: ignore[assignment]
        return resident
    a = assemble(_host.sparse_parts(name, value), dtype, (name,) * 3)
    if getattr(value, "format", "coo") not in ("coo", "csc", "bsr") and getattr(value, "has_canonical_format", True):
        del a._notes["upload"]  # its order is CSR's; SciPy is asked only now that the indices are known to be safe
    return a


def _take(name: str, value: Any) -> tuple[Any, DType | complex]:
    """The operand, and what it brings to the choice of a type."""
    if type(value) in (int, float, complex, bool):
        return (value, value) if type(value) is complex else (float(value), float(value))
    if isinstance(value, _core.Resident):
        return value, _host.dtype_of(value._type)
    if not _host.is_sparse(value):
        value = _host.dense(name, value)
    elif _host.is_tensor(value):
        value = sparse(name, value)
    return value, value.dtype


def _are_alike(operands: dict[str, Any], factors: dict[str, Any]) -> bool:
    """The usual case, which needs no upload or cast: resident values of one type, and factors that keep it."""
    others = [value for value in factors.values() if type(value) is not float and type(value) is not int]
    types = {value._type if isinstance(value, _core.Resident) else "" for value in (*operands.values(), *others)}
    return len(types) == 1 and types.isdisjoint(("", *_host.INDEX_TYPES))


def unify(
    *,
    factors: dict[str, Any] | None = None,
    optional: dict[str, Any] | None = None,
    at_least: DType | None = None,
    **operands: Any,
) -> list[Any]:
    """Makes the operands resident, in the type that NumPy would give them and the factors.

    The optional ones come last, and may be None.
    """
    made = operands | {name: value for name, value in (optional or {}).items() if value is not None}
    made = {name: value._share() if isinstance(value, _core.Resident) else value for name, value in made.items()}
    if at_least is not None or not _are_alike(made, factors or {}):
        taken = {name: _take(name, value) for name, value in made.items()}
        types = [kind for _, kind in (*taken.values(), *(_take(*named) for named in (factors or {}).items()))]
        dtype = _host.promote(*types, *([] if at_least is None else [at_least]))
        made = {name: (sparse if is_matrix(x) else dense)(name, x, dtype) for name, (x, _) in taken.items()}
    return [made.get(name) for name in (*operands, *(optional or ()))]


def pair(left: Any, right: Any) -> list[Any]:
    """unify, with a short way for resident values beside their like or a plain number."""
    if isinstance(left, _core.Resident) and left._type not in _host.INDEX_TYPES:
        if isinstance(right, _core.Resident) and right._type == left._type:
            return [left._share(), right._share()]
        if type(right) in (int, float):
            return [left._share(), scalar_like(left, right)]
    operands = {"the left operand": left, "the right operand": right}
    return unify(**operands)


def factor(name: str, value: Any, like: Any) -> Any:
    """alpha or beta, for operands of `like`'s type."""
    if isinstance(value, _core.Resident):
        return dense(name, value, like.dtype)
    return number(name, value)


def number(name: str, value: Any) -> complex:
    if type(value) is float or type(value) is int:
        return float(value)
    if not is_number(value):
        raise OperandError(f"{name} must be a number, not {type(value).__name__}")
    return complex(value) if np.iscomplexobj(value) else float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_):
        raise OperandError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def real(name: str, value: Any) -> float:
    if not is_number(value) or np.iscomplexobj(value):
        raise OperandError(f"{name} must be a real number, not {type(value).__name__}")
    return float(value)


def integer(name: str, value: Any, least: int = -(2**63)) -> int:
    if not isinstance(value, int | np.integer):
        raise OperandError(f"{name} must be an integer, not {type(value).__name__}")
    if not least <= value < 2**63:
        raise InvalidError(f"{name} must be from {least} to 2^63 - 1, but is {value}")
    return int(value)


def matrix_shape(shape: Any) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise ShapeError(f"shape must be (rows, columns), not {shape!r}")
    return integer("shape", shape[0], 0), integer("shape", shape[1], 0)


def deliver(result: Any, *inputs: Any) -> Any:
    """A dense result stays resident if a dense input was. Otherwise it is PyTorch's if an input was, else NumPy's."""
    if result._is_sparse or any(isinstance(value, _core.Resident) for value in inputs):
        return result
    return result.torch() if any(map(_host.is_tensor, inputs)) else result.numpy()
