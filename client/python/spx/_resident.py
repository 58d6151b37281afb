"""What matrices and arrays have in common: waiting, names, pickling, and the ops on each stored value."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, ClassVar, Self

from . import _core, _host, _operands
from ._connection import ensure_connected
from ._errors import Error, InvalidError, OperandError, ShapeError, StaleError
from ._host import DType

if TYPE_CHECKING:
    from ._array import Array

_AXES = {None: "all", 0: "col", 1: "row", -2: "col", -1: "row"}
_VECTOR_AXES = {None: "all", 0: "all", -1: "all"}
_SHARING = {"user": 0, "group": 1, "everyone": 2}
_WAIT_SLICE_MS = 100  # so long may a cancelled `await` keep a thread of the loop's executor


def checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise OperandError(f"name must be a str, not {type(name).__name__}")
    if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name[:256]) or len(name) > 255:
        raise InvalidError("name is too long, or holds a zero byte or broken Unicode")
    return name


def open_version(name: str, version: int) -> Any:
    checked_name(name)
    ensure_connected()
    opened, version = _core.open(name, version)
    opened._notes["origin"] = name, version
    opened._name = name
    return opened


class Resident(_core.Resident):
    """The base of Matrix and Array."""

    _is_sparse: ClassVar[bool]
    _name: str | None = None  # the latest that it was opened or published under, which refresh() follows
    _pickled: tuple[Callable[..., Any], tuple[Any, ...]] | None = None  # how to make it, at its first use
    _was_reordered = False  # the pickled matrix took its values in another order than CSR's

    def __init__(self, *_: Any, **__: Any) -> None:
        raise OperandError("use spx.matrix, spx.array, spx.load or spx.open to make one")

    @property
    def dtype(self) -> DType:
        return _host.dtype_of(self._type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    # Waiting and releasing

    def wait(self) -> Self:
        """Waits until the contents are computed, and raises if that failed."""
        self._wait()
        return self

    def done(self) -> bool:
        """Whether wait() would return at once."""
        return self._is_ready(0)

    def __await__(self) -> Generator[Any, None, Self]:
        """As wait(), while the event loop runs on."""
        import asyncio

        contents = self._share()
        is_ready = contents._is_ready(0)
        while not is_ready:
            is_ready = yield from asyncio.to_thread(contents._is_ready, _WAIT_SLICE_MS).__await__()
        contents._wait()
        return self

    def release(self) -> None:
        """Frees the contents now, and not when the last reference goes. Calls that have begun finish first."""
        self._pickled = None
        self._take(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    # Names

    @property
    def name(self) -> str | None:
        """The name under which these very contents are published, if they are."""
        name: str | None = self._notes.get("origin", (None, None))[0]
        return name

    @property
    def version(self) -> int | None:
        version: int | None = self._notes.get("origin", (None, None))[1]
        return version

    def publish(self, name: str, *, share: str = "user", volatile: bool = False) -> Self:
        """Gives a snapshot a name that other processes open. Unless it is volatile, waits until it is on disk.

        `share` is "user", "group" or "everyone".
        """
        contents = self._share()
        sharing = _host.choice("share", share, _SHARING)
        version = _core.publish(contents, checked_name(name), sharing, _operands.flag("volatile", volatile))
        contents._notes["origin"] = name, version
        self._name = name
        with contextlib.suppress(StaleError):  # another process has replaced it already
            contents._notes["snapshot"] = _core.open(name, version)[0]  # pickles stay good while this lasts
        return self

    def refresh(self) -> Self:
        """Moves to the newest version under the name, connecting again if the daemon was restarted."""
        if self._name is None:
            raise InvalidError("refresh() needs a name: publish() this first, or get it from spx.open")
        newest = open_version(self._name, 0)
        if newest._is_sparse != self._is_sparse:
            raise OperandError(f'"{self._name}" is now {newest!r}; use spx.open')
        self._replace(newest)
        self._pickled = None
        return self

    # Pickling

    def _by_value(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        recipe = self._pickled
        if recipe is None or self._is_bound:
            contents = self._share()
            origin = contents._notes.get("origin")
            recipe = (open_version, origin) if origin else contents._by_value()
            is_reordered = "upload" in contents._notes
        else:
            is_reordered = self._was_reordered
        return _unpickle, (type(self), self._name, recipe, is_reordered)

    def _bind(self) -> None:
        """Called from C, on the use of an object without contents."""
        if recipe := self._pickled:
            made = recipe[0](*recipe[1])
            if self._was_reordered:
                made._notes["upload"] = None
            if not self._is_bound:
                self._take(made)
            self._pickled = None

    def copy(self) -> Self:
        """Costs nothing, since contents are shared until one of the two is changed."""
        copy = self._share()
        copy._name = self._name
        return copy

    __copy__ = copy

    def __deepcopy__(self, _: object) -> Self:
        return self.copy()

    def _replace(self, contents: Resident) -> None:
        """The new contents take values in CSR order, which set_values must not switch to silently."""
        if "upload" in self._notes if self._is_bound else self._was_reordered:
            contents._notes.setdefault("upload", None)
        self._take(contents)

    def _become(self, result: Any) -> Self:
        """For `+=` and its like, which keep the type and shape."""
        if result is NotImplemented:
            return NotImplemented  # type: ignore[no-any-return]
        if not isinstance(result, type(self)) or result.shape != self.shape:
            raise ShapeError(f"the result, {result!r}, cannot be stored in {self!r}")
        self._replace(result.astype(self.dtype))
        return self

    # Values

    def _op(self, op: str, *operands: Any, **options: Any) -> Self:
        result: Self = _core.submit(op, ..., self, *operands, **options)
        return result

    def _as_values(self) -> Self:
        return self.astype(_host.F64) if self._type in _host.INDEX_TYPES else self

    def astype(self, dtype: Any, *, copy: bool = True) -> Self:
        name = _host.name_of(_host.named_dtype(dtype, takes_indices=not self._is_sparse))
        return (
            self._op("cast", dtype=name)
            if name != self._type
            else self.copy()
            if _operands.flag("copy", copy)
            else self
        )

    def map(self, function: str, p: float = 0, q: float = 0) -> Self:
        """abs, sqrt, power, log1p, expm1, clip, conj, lt, le, gt, ge, eq or ne of each stored value."""
        return self._as_values()._op("map", function=function, p=p, q=q)

    def sqrt(self) -> Self:
        return self.map("sqrt")

    def log1p(self) -> Self:
        return self.map("log1p")

    def expm1(self) -> Self:
        return self.map("expm1")

    def conj(self) -> Self:
        return self.map("conj") if self.dtype.kind == "c" else self.copy()

    conjugate = conj

    def __abs__(self) -> Self:
        return self.map("abs")

    def __pos__(self) -> Self:
        return self.copy()

    def __neg__(self) -> Self:
        return self.scale(-1)

    def power(self, n: float) -> Self:
        return self.map("power", _operands.real("n", n))

    def clip(self, min: float | None = None, max: float | None = None) -> Self:
        low = -math.inf if min is None else _operands.real("min", min)
        return self.map("clip", low, math.inf if max is None else _operands.real("max", max))

    def scale(self, alpha: Any = 1, rows: Any = None, cols: Any = None) -> Self:
        """alpha diag(rows) A diag(cols), in one pass."""
        if type(alpha) in (int, float) and rows is None and cols is None:
            return self._as_values()._op("scale", alpha=float(alpha))
        a, rows, cols = _operands.unify(factors={"alpha": alpha}, a=self, optional={"rows": rows, "cols": cols})
        result: Self = a._op("scale", rows, cols, alpha=_operands.factor("alpha", alpha, a))
        return result

    def _reduce(self, reduction: str, axis: int | None) -> Array:
        along = _host.choice("axis", axis, _VECTOR_AXES if self.ndim == 1 else _AXES)
        result: Array = _core.submit("reduce", ..., self._as_values(), reduction=reduction, axis=along)
        return result

    def _mean(self, axis: int | None) -> Array:
        wide = self.astype("f32") if self._type in ("f16", "bf16") else self._as_values()
        total = wide._reduce("sum", axis)
        mean = total / (math.prod(self.shape) if axis is None else self.shape[int(axis)])
        return mean.astype(_host.promote(self.dtype))


def _unpickle(kind: type[Resident], name: str | None, recipe: Any, is_reordered: bool) -> Resident:
    """Never raises, since a pool's worker dies of that and its task is lost. A failure comes again at first use."""
    resident = kind.__new__(kind)
    resident._name, resident._pickled, resident._was_reordered = name, recipe, is_reordered
    if recipe[0] is open_version:
        with contextlib.suppress(Error):
            resident._bind()
    return resident
