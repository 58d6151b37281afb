"""Dense arrays that stay in the daemon."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from opcode import opname
from types import FrameType
from typing import Any, Self

import numpy as np

from . import _core, _host, _indexing, _operands, _ops
from ._errors import InvalidError, OperandError, ReadOnlyError, ShapeError, UnsupportedError
from ._host import NDArray
from ._resident import Resident

_UFUNC_OPS = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "div"}
_UFUNC_MAPS = {np.absolute: "abs", np.sqrt: "sqrt", np.log1p: "log1p", np.expm1: "expm1", np.conjugate: "conj"}
_DLPACK_CPU = (1, 0)


def _count_unnamed_references() -> int:
    """How many an object has during `f()[i] = v`, where nothing else holds it; or 0, if a name adds none."""

    class Probe:
        def __setitem__(self, key: None, counts: list[int]) -> None:
            counts.append(sys.getrefcount(self))

    counts: list[int] = []
    named = Probe()
    Probe()[None] = named[None] = counts
    return counts[0] if counts[0] < counts[1] else 0


def _is_assigning(frame: FrameType) -> bool:
    """By a statement; a call of __setitem__ counts references otherwise."""
    return opname[frame.f_code.co_code[frame.f_lasti]] in ("STORE_SUBSCR", "STORE_SLICE")


_UNNAMED_REFERENCES = _count_unnamed_references()


def _arithmetic(op: str, a: Any, b: Any) -> Array:
    own, other = (a, b) if isinstance(a, Array) else (b, a)
    if not isinstance(other, Array):
        if op == "mul" and _operands.is_number(other):
            scaled: Array = own.scale(other)
            return scaled
        if isinstance(other, Resident):  # a matrix's own operators say what it does with an array
            return NotImplemented  # type: ignore[no-any-return]
        if _operands.is_matrix(other):
            raise OperandError("the other operand must be a number or a dense array")
    result: Array = _core.submit(op, ..., *_operands.pair(a, b))
    return result


def _dense_matmul(a: Any, b: Any) -> Any:
    if _operands.is_matrix(a) or _operands.is_matrix(b):
        return _ops.matmul(a, b)
    a, b = _operands.pair(a, b)
    if a.ndim != 1 or b.ndim != 1:
        raise UnsupportedError("@ between dense arrays takes two vectors; spx has no dense matrix product")
    return a._op("dot", b, plain=True)


def _no_output(dtype: Any, out: Any) -> None:
    if dtype is not None or out is not None:
        raise UnsupportedError("dtype and out are not taken; use astype")


class Array(Resident):
    """A dense array of up to three dimensions in the daemon. Its ops give resident results, without waiting.

    There are no views: indexing, `T` and `reshape` give arrays of their own.
    """

    _is_sparse = False
    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<spx.Array of {self.dtype}, shape {self.shape}>" if self._is_bound else "<spx.Array, not resident>"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise OperandError("a scalar has no len()")
        return self.shape[0]

    # To the host

    def numpy(self) -> NDArray:
        """Waits, and gives a copy."""
        x = self._share()
        shape, by_column = x.shape, x._order == "col" and x.ndim > 1
        memory = np.empty((*shape[:-2], shape[-1], shape[-2]) if by_column else shape, x.dtype)
        _core.download((x, _host.raw_bytes(memory)))
        return memory.swapaxes(-1, -2) if by_column else memory

    def torch(self) -> Any:
        """Waits, and gives a copy as a CPU tensor."""
        return _host.to_tensor(self.numpy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise InvalidError("copy cannot be False: the elements lie in the daemon")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("copy cannot be False: the elements lie in the daemon")
        return (self.torch() if self._type == "bf16" else self.numpy()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def item(self) -> Any:
        if self.size != 1:
            raise ShapeError(f"only an array of one element is a number, and this has {self.size}")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def _by_value(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _operands.upload, ("x", self.numpy())

    # Comparisons give NumPy's booleans, since the daemon has none.

    def __lt__(self, other: Any) -> Any:
        return self.numpy() < other

    def __le__(self, other: Any) -> Any:
        return self.numpy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.numpy() > other

    def __ge__(self, other: Any) -> Any:
        return self.numpy() >= other

    def __eq__(self, other: Any) -> Any:
        return self.numpy() == other

    def __ne__(self, other: Any) -> Any:
        return self.numpy() != other

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """What the daemon has runs there. The rest runs in NumPy, on copies."""
        if method == "__call__" and not options:
            if ufunc in _UFUNC_OPS:
                return _arithmetic(_UFUNC_OPS[ufunc], *inputs)
            if ufunc in _UFUNC_MAPS:
                return self.map(_UFUNC_MAPS[ufunc])
        if any(isinstance(written, Resident) for written in (*options.get("out", ()), *inputs[: method == "at"])):
            raise UnsupportedError(f"np.{ufunc.__name__} cannot write into a resident array; assign its result")
        return getattr(ufunc, method)(*(x.numpy() if isinstance(x, Array) else x for x in inputs), **options)

    # Arithmetic

    def __add__(self, other: Any) -> Array:
        return _arithmetic("add", self, other)

    def __radd__(self, other: Any) -> Array:
        return _arithmetic("add", other, self)

    def __sub__(self, other: Any) -> Array:
        return _arithmetic("sub", self, other)

    def __rsub__(self, other: Any) -> Array:
        return _arithmetic("sub", other, self)

    def __mul__(self, other: Any) -> Array:
        return _arithmetic("mul", self, other)

    def __rmul__(self, other: Any) -> Array:
        return _arithmetic("mul", other, self)

    def __truediv__(self, other: Any) -> Array:
        return _arithmetic("div", self, other)

    def __rtruediv__(self, other: Any) -> Array:
        return _arithmetic("div", other, self)

    def __pow__(self, exponent: float) -> Array:
        return self.power(exponent)

    def __iadd__(self, other: Any) -> Self:
        return self._become(self + other)

    def __isub__(self, other: Any) -> Self:
        return self._become(self - other)

    def __imul__(self, other: Any) -> Self:
        return self._become(self * other)

    def __itruediv__(self, other: Any) -> Self:
        return self._become(self / other)

    def __ipow__(self, exponent: float) -> Self:
        return self._become(self**exponent)

    def _matmul(self, other: Any) -> Any:
        return _dense_matmul(self, other)

    def _rmatmul(self, other: Any) -> Any:
        return _dense_matmul(other, self)

    dot = _matmul

    # Reductions. np.sum and its like pass dtype and out.

    def sum(self, axis: int | None = None, dtype: None = None, out: None = None) -> Array:
        _no_output(dtype, out)
        return self._reduce("sum", axis)

    def mean(self, axis: int | None = None, dtype: None = None, out: None = None) -> Array:
        _no_output(dtype, out)
        return self._mean(axis)

    def max(self, axis: int | None = None, out: None = None) -> Array:
        _no_output(None, out)
        return self._reduce("max", axis)

    def min(self, axis: int | None = None, out: None = None) -> Array:
        _no_output(None, out)
        return self._reduce("min", axis)

    def count_nonzero(self, axis: int | None = None) -> Array:
        return self._reduce("count", axis)

    def topk(self, k: int) -> tuple[Array, Array]:
        """The k largest of each row, largest first, and their columns."""
        found: tuple[Array, Array] = _core.submit("topk", ..., ..., self._as_values(), k=k)
        return found

    # Layout

    def _in_order(self, order: str) -> Array:
        return self if self.ndim < 2 or self._order == order else self._op("to_dense", order=order)

    @property
    def T(self) -> Array:
        if self.ndim > 2:
            raise UnsupportedError("T of a batch is not taken; mT transposes each of its matrices")
        return self.mT if self.ndim == 2 else self.copy()

    @property
    def mT(self) -> Array:
        return self._op("transpose")

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        _host.choice("order", order, {"C": None})
        try:
            new = np.broadcast_to(False, self.shape).reshape(*shape).shape
        except (TypeError, ValueError) as error:
            raise ShapeError(f"shape: {error}") from None
        return self._in_order("row")._op("reshape", shape=new)

    def ravel(self) -> Array:
        return self.copy() if self.ndim == 1 else self.reshape(-1)

    flatten = ravel

    def __getitem__(self, key: Any) -> Array:
        return _indexing.index_array(self._share(), key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if sys.getrefcount(self) <= _UNNAMED_REFERENCES and _is_assigning(sys._getframe(1)):
            raise ReadOnlyError("this assigns to a copy that is then dropped; write M[i, j] = v, and not M[i][j] = v")
        changed = _indexing.assign_array(self, key, value)
        if changed is not self:
            self._take(changed.wait())  # so that a failure changes nothing


def array(x: Any, dtype: Any = None) -> Array:
    """Uploads a NumPy array, a CPU tensor, any DLPack host array, or what np.asarray takes.

    Integers and booleans become float64 unless a dtype is named; int32 and int64 make arrays of indices.
    """
    named = None if dtype is None else _host.named_dtype(dtype, takes_indices=True)
    return _operands.dense("x", x, named).copy() if isinstance(x, Array) else _operands.dense("x", x, named)


def full(shape: int | tuple[int, ...], value: Any, dtype: Any = None) -> Array:
    extents = tuple(_operands.integer("shape", n, 0) for n in (shape if isinstance(shape, tuple | list) else (shape,)))
    number = _operands.number("value", value)
    named = _host.promote(np.asarray(value).dtype) if dtype is None else _host.named_dtype(dtype, takes_indices=True)
    return _operands.filled(extents, number, named)


def zeros(shape: int | tuple[int, ...], dtype: Any = None) -> Array:
    return full(shape, 0, dtype)


def ones(shape: int | tuple[int, ...], dtype: Any = None) -> Array:
    return full(shape, 1, dtype)
