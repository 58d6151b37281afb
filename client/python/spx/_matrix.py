"""Sparse matrices, with the habits of SciPy's sparse arrays."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

import numpy as np

from . import _core, _host, _indexing, _operands, _ops
from ._array import Array
from ._errors import InvalidError, OperandError, ShapeError, UnsupportedError
from ._host import NDArray
from ._resident import Resident
from ._stored import Stored, refuse_write

_FORMATS = {"csr": "csr", "csc": "csc", "coo": "coo"}


def _is_scalar(value: Any) -> bool:
    return _operands.is_number(value) or (isinstance(value, Array) and value.ndim == 0)


def _fetch(result: Array, resident: bool) -> Any:
    return result if _operands.flag("resident", resident) else result.numpy()[()]


class Matrix(Resident):
    """A sparse matrix in the daemon: sorted, with duplicates summed and stored zeros kept.

    Results of the matrix alone, such as sums and the diagonal, come as NumPy's unless `resident=True`.
    """

    _is_sparse = True
    __array_ufunc__ = None  # so that NumPy leaves `x @ A` and `2 * A` to this class
    __array_priority__ = 20.0
    __hash__ = object.__hash__
    format = "csr"

    def __repr__(self) -> str:
        if not self._is_bound:
            return "<spx.Matrix, not resident>"
        return f"<spx.Matrix of {self.dtype}, shape {self.shape}{f', published as {self.name!r}' if self.name else ''}>"

    @property
    def nnz(self) -> int:
        """The number of stored entries. Waits."""
        return self._nnz()

    @property
    def size(self) -> int:
        return self._nnz()

    # To the host

    def _index_arrays(self, format: str, index_type: str | None = None) -> tuple[Array, Array]:
        nnz = self.nnz
        dtype = index_type or ("i32" if nnz < 2**31 else "i64")
        found: tuple[Array, Array] = _core.submit("indices", ..., ..., self, format=format, dtype=dtype, count=nnz)
        return found

    def _parts(self, format: str, index_type: str | None = None) -> _host.Sparse:
        a = self._share()
        arrays = a._values(format), *a._index_arrays(format, index_type)
        parts = [np.empty(x.shape, x.dtype) for x in arrays]
        _core.download(*zip(arrays, map(_host.raw_bytes, parts), strict=True))
        return _host.Sparse(format, a.shape, *parts)

    def _by_value(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _operands.assemble_sorted, (self._parts("csr"),)

    def to_scipy(self, format: str = "csr") -> Any:
        """A copy as a csr_array, csc_array or coo_array. SciPy has no 16-bit types, so those become float32."""
        import scipy.sparse

        a = self.astype("f32") if self._type in ("f16", "bf16") else self
        _, shape, values, rows, columns = a._parts(_host.choice("format", format, _FORMATS))
        self._note_shown_order(format)
        layouts = {"csr": (values, columns, rows), "csc": (values, rows, columns), "coo": (values, (rows, columns))}
        return getattr(scipy.sparse, f"{format}_array")(layouts[format], shape=shape)

    def to_torch(self, format: str = "csr") -> Any:
        """A copy as a sparse CPU tensor in that layout."""
        import torch

        _, shape, *arrays = self._parts(_host.choice("format", format, _FORMATS), "i64")
        values, rows, columns = map(_host.to_tensor, arrays)
        self._note_shown_order(format)
        if format == "coo":
            return torch.sparse_coo_tensor(
                torch.stack((rows, columns)), values, shape, is_coalesced=True, check_invariants=False
            )
        index = (rows, columns) if format == "csr" else (columns, rows)
        return getattr(torch, f"sparse_{format}_tensor")(*index, values, shape, check_invariants=False)

    def tocsr(self, copy: bool = False) -> Self:
        """It is CSR already, and stays resident; to_scipy gives SciPy's."""
        return self.copy() if _operands.flag("copy", copy) else self

    def tocsc(self) -> Any:
        return self.to_scipy("csc")

    def tocoo(self) -> Any:
        return self.to_scipy("coo")

    def toarray(self, order: str | None = None, *, resident: bool = False) -> Any:
        layout = _host.choice("order", order, {None: "row", "C": "row", "F": "col"})
        return _fetch(_core.submit("to_dense", ..., self, order=layout), resident)

    todense = toarray

    def __array__(self, *_: Any, **__: Any) -> NDArray:
        if sys._getframe(1).f_code.co_name == "_matmul_dispatch":  # SciPy's `@` gives way only to an array of objects
            return np.empty((), object)
        raise OperandError("a sparse matrix does not become a NumPy array by itself; use toarray() or to_scipy()")

    def nonzero(self) -> tuple[NDArray, NDArray]:
        rows, columns = self.prune()._index_arrays("coo")
        return rows.numpy(), columns.numpy()

    def _note_shown_order(self, format: str = "csr") -> None:
        if (upload := self._notes.get("upload")) and not format == upload.format == "csc":
            upload.has_shown_another_order = True

    def _stored(self, name: str) -> NDArray:
        """Downloaded once, since code indexes these in loops."""
        a = self._share()
        a._note_shown_order()
        if name not in a._notes:
            array = (a._values() if name == "data" else a._index_arrays("csr")[name == "indices"]).numpy()
            array.flags.writeable = False
            a._notes[name] = array.view(Stored)
        stored: NDArray = a._notes[name].view()
        return stored

    data = property(lambda self: self._stored("data"), refuse_write, doc="The values in CSR order; see set_values.")
    indices = property(lambda self: self._stored("indices"), refuse_write, doc="CSR's columns, read-only.")
    indptr = property(lambda self: self._stored("indptr"), refuse_write, doc="CSR's offsets, read-only.")

    # Values

    def _values(self, format: str = "csr") -> Array:
        a = self._share()
        values: Array = _core.submit("values", ..., a, format=format, count=a.nnz)
        return values

    def values(self, format: str = "csr") -> Array:
        """The stored values as a resident vector, in the order of that format."""
        self._note_shown_order(format)
        return self._values(format)

    def _upload_count(self, values: Any, csr_order: bool | None) -> int | None:
        """How many values there are in the upload's order; or None, if these are in CSR order."""
        if "upload" not in self._notes or csr_order or (csr_order is None and isinstance(values, Stored)):
            return None
        upload: _operands.Upload | None = self._notes["upload"]
        if not upload or upload.process != os.getpid():
            raise InvalidError("the upload's order is no longer known; pass values in CSR order, with csr_order=True")
        if csr_order is None and upload.has_shown_another_order and upload.count == self.nnz:
            raise InvalidError(
                "pass csr_order=True if values are in CSR order, as A.data is, or False for the upload's"
            )
        return upload.count

    def with_values(self, values: Any, *, csr_order: bool | None = None) -> Matrix:
        """This pattern and its plans, with other values in this type.

        They come in the order of the upload, duplicates and all; or in CSR order if `csr_order` is set, if they are
        computed from `data`, or if the matrix comes from an op or a name.
        """
        a = self._share()
        uploaded = a._upload_count(values, None if csr_order is None else _operands.flag("csr_order", csr_order))
        count = a.nnz if uploaded is None else uploaded
        values = _operands.dense("values", values, a.dtype)
        if values.shape != (count,):
            raise ShapeError(f"values has the shape {values.shape}, but the matrix takes {count} of them")
        result = a._op("set_values", values, csr_order=uploaded is None)
        if "upload" in a._notes:
            result._notes["upload"] = a._notes["upload"]
        return result

    def set_values(self, values: Any, *, csr_order: bool | None = None) -> None:
        """As with_values, in place. Earlier results and published snapshots keep the old values."""
        self._take(self.with_values(values, csr_order=csr_order))

    # Products, and the LinearOperator's protocol

    if TYPE_CHECKING:  # the operator itself is in C

        @overload
        def __matmul__(self, other: Matrix, /) -> Matrix: ...
        @overload
        def __matmul__(self, other: Array, /) -> Array: ...
        @overload
        def __matmul__(self, other: NDArray, /) -> NDArray: ...
        @overload
        def __matmul__(self, other: Any, /) -> Any: ...
        def __matmul__(self, other: Any, /) -> Any: ...

    def _matmul(self, other: Any) -> Any:
        return _ops.matmul(self, other)

    def _rmatmul(self, other: Any) -> Any:
        return _ops.matmul(other, self)

    def dot(self, x: Any) -> Any:
        return self.scale(x) if _is_scalar(x) else self @ x

    matvec = matmat = __call__ = dot

    def rmatvec(self, x: Any) -> Any:
        """The conjugate transpose times x."""
        y = self._adjoint_matvec(x)
        return self.H @ x if y is NotImplemented else y

    rmatmat = rmatvec

    def aslinearoperator(self) -> Any:
        """SciPy's own wrapper multiplies a block column by column. This one does it in one product."""
        from scipy.sparse.linalg import LinearOperator

        products = {name: getattr(self, name) for name in ("matvec", "rmatvec", "matmat", "rmatmat")}
        return LinearOperator(self.shape, dtype=self.dtype, **products)

    # Element by element

    def _combine(self, op: str, left: Any, right: Any) -> Any:
        other = right if left is self else left
        if _is_scalar(other):
            if other != 0:
                raise UnsupportedError("adding a number would fill the matrix; use toarray(), or set_values")
            return -self if op == "sub" and other is left else self.copy()
        a, b = _operands.pair(left, right)
        if a._is_sparse and b._is_sparse:
            return a._op(op, b)
        a, b = (x.toarray(resident=True) if x._is_sparse else x for x in (a, b))
        return _operands.deliver(a._op(op, b), other)

    def __add__(self, other: Any) -> Any:
        return self._combine("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self._combine("add", other, self)

    def __sub__(self, other: Any) -> Any:
        return self._combine("sub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine("sub", other, self)

    def __mul__(self, other: Any) -> Self:
        if not _is_scalar(other):
            raise OperandError("* with a matrix takes only a number; use A @ B for the product, or A.multiply(B)")
        return self.scale(other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Matrix:
        if _operands.is_matrix(other):
            raise OperandError(
                "/ between matrices would fill the result with NaN; A.divide(B) takes the entries of both"
            )
        return self.divide(other)

    def __pow__(self, other: Any) -> NoReturn:
        raise OperandError("** on a matrix is ambiguous; use A @ A for the product, or A.power(n) for each entry")

    def __iadd__(self, other: Any) -> Self:
        return self._become(self + other)

    def __isub__(self, other: Any) -> Self:
        return self._become(self - other)

    def __imul__(self, other: Any) -> Self:
        return self._become(self * other)

    def __itruediv__(self, other: Any) -> Self:
        return self._become(self / other)

    def _at_entries(self, x: Array) -> Array:
        """A dense array, broadcast to this shape, at the stored positions."""
        m, n = (1, 1, *x.shape)[-2:]
        if x.ndim > 2 or m not in (1, self.shape[0]) or n not in (1, self.shape[1]):
            raise ShapeError(f"other has the shape {x.shape}, which does not broadcast to {self.shape}")
        if m == n == 1:
            return x.reshape(())
        rows, columns = self._index_arrays("coo", "i64")
        at = columns if m == 1 else rows if n == 1 else _operands.indices("index", rows.numpy() * n + columns.numpy())
        return x.ravel()[at]

    def _elementwise(self, op: str, other: Any) -> Matrix:
        is_plain = isinstance(other, Resident | int | float)
        operands = _operands.pair(self, other) if is_plain else _operands.unify(A=self, other=other)
        a: Matrix = operands[0]
        b = operands[1]
        if b._is_sparse or (op == "div" and b.ndim == 0):
            return a._op(op, b)
        if op == "mul" and b.shape == (a.shape[0], 1):
            return a.scale(rows=b.ravel())
        if op == "mul" and b.shape in ((a.shape[1],), (1, a.shape[1])):
            return a.scale(cols=b.ravel())
        return a._op("set_values", a._values()._op(op, a._at_entries(b)), csr_order=True)

    def multiply(self, other: Any) -> Matrix:
        """Entry by entry: with a matrix on the intersection of the patterns, with a dense array broadcast."""
        return self.scale(other) if _is_scalar(other) else self._elementwise("mul", other)

    def divide(self, other: Any) -> Matrix:
        """As multiply. Absent entries stay absent."""
        return self._elementwise("div", other)

    def _compare(self, function: str, other: Any) -> Any:
        if not _operands.is_number(other) and not _operands.is_matrix(other):
            if isinstance(other, np.ndarray | Array):
                raise UnsupportedError("a matrix is compared with a number or a matrix; use toarray()")
            return NotImplemented
        difference, bound = (
            (self - other, 0.0) if _operands.is_matrix(other) else (self, _operands.real("other", other))
        )
        if getattr(0.0, f"__{function}__")(bound):
            raise UnsupportedError("this comparison holds for absent entries too; use its opposite, or map()")
        return difference.map(function, bound).prune()

    def __lt__(self, other: Any) -> Any:
        return self._compare("lt", other)

    def __le__(self, other: Any) -> Any:
        return self._compare("le", other)

    def __gt__(self, other: Any) -> Any:
        return self._compare("gt", other)

    def __ge__(self, other: Any) -> Any:
        return self._compare("ge", other)

    def __eq__(self, other: Any) -> Any:
        return self._compare("eq", other)

    def __ne__(self, other: Any) -> Any:
        return self._compare("ne", other)

    def __bool__(self) -> NoReturn:
        raise InvalidError("a matrix is neither true nor false; use A.nnz, or `A is None`")

    def power(self, n: float) -> Self:
        if _operands.real("n", n) <= 0:
            raise InvalidError('n must be positive, or absent entries would change; map("power", n) leaves them out')
        return super().power(n)

    # Reductions

    def sum(self, axis: int | None = None, dtype: Any = None, out: None = None, *, resident: bool = False) -> Any:
        return _fetch(self._for_total(dtype, out)._reduce("sum", axis), resident)

    def mean(self, axis: int | None = None, dtype: Any = None, out: None = None, *, resident: bool = False) -> Any:
        return _fetch(self._for_total(dtype, out)._mean(axis), resident)

    def _for_total(self, dtype: Any, out: None) -> Self:
        if out is not None:
            raise UnsupportedError("out is not taken; assign the result")
        return self if dtype is None else self.astype(dtype)

    def max(self, axis: int | None = None, *, resident: bool = False) -> Any:
        return _fetch(self._reduce("max", axis), resident)

    def min(self, axis: int | None = None, *, resident: bool = False) -> Any:
        return _fetch(self._reduce("min", axis), resident)

    def getnnz(self, axis: int | None = None, *, resident: bool = False) -> Any:
        return _fetch(self._reduce("count", axis), resident)

    def count_nonzero(self, axis: int | None = None, *, resident: bool = False) -> Any:
        return _fetch(self._reduce("count_nonzero", axis), resident)

    def diagonal(self, k: int = 0, *, resident: bool = False) -> Any:
        return _fetch(_core.submit("diagonal", ..., self, k=_operands.integer("k", k)), resident)

    def diagonal_positions(self, format: str = "csr", *, resident: bool = False) -> Any:
        """Where each diagonal entry lies among values(format); -1 where there is none."""
        return _fetch(_core.submit("diagonal_positions", ..., self, format=format), resident)

    def trace(self, offset: int = 0) -> Any:
        return _fetch(self.diagonal(offset, resident=True).sum(), False)

    # Structure

    def transpose(self) -> Self:
        return self._op("transpose")

    @property
    def T(self) -> Self:
        return self._op("transpose")

    @property
    def H(self) -> Self:
        return self._op("transpose", conjugate=self.dtype.kind == "c")

    def prune(self, threshold: float = 0) -> Self:
        """A matrix of the entries that are NaN or over `threshold` in magnitude."""
        return self._op("prune", threshold=threshold)

    def eliminate_zeros(self) -> None:
        self._take(self.prune())

    def sum_duplicates(self) -> None:
        """They are summed and sorted already. From now on set_values takes CSR order, as SciPy's data would."""
        if "upload" in self._notes:
            self._take(self._op("copy"))

    sort_indices = sum_duplicates

    def topk(self, k: int) -> Matrix:
        """The k largest stored entries of each row."""
        result: Matrix = _core.submit("topk", ..., None, self, k=k)
        return result

    def __getitem__(self, key: Any) -> Any:
        return _indexing.index_matrix(self._share(), key)

    __setitem__ = refuse_write

    def __iter__(self) -> Iterator[Matrix]:
        a = self._share()
        return (a[i] for i in range(a.shape[0]))


def _from_tuple(source: tuple[Any, ...], shape: Any, dtype: _host.DType | None) -> Matrix:
    if len(source) == 3:
        format, names, (values, columns, rows) = "csr", ("data", "indptr", "indices"), source
    elif len(source) == 2 and isinstance(source[1], tuple | list | np.ndarray) and len(source[1]) == 2:
        format, names, (values, (rows, columns)) = "coo", ("data", "row", "col"), source
    else:
        raise OperandError("source must be (data, (row, col)) or (data, indices, indptr), if it is a tuple")
    if shape is None:
        found = _host.indices(names[1], rows), _host.indices(names[2], columns)
        extents = [int(index.max(initial=-1)) + 1 for index in found]
        shape = (found[0].size - 1 if format == "csr" else extents[0], extents[1])
    return _operands.assemble(_host.Sparse(format, shape, values, rows, columns), dtype, names)


def matrix(source: Any, dtype: Any = None, *, shape: tuple[int, int] | None = None) -> Matrix:
    """Uploads a sparse matrix of SciPy or PyTorch, the nonzeros of a dense one, or arrays as csr_array takes them:
    (data, (row, col)) or (data, indices, indptr), which may be resident.

    Integers and booleans become float64 unless a dtype is named.
    """
    named = None if dtype is None else _host.named_dtype(dtype)
    shape = None if shape is None else _operands.matrix_shape(shape)
    if isinstance(source, tuple):
        return _from_tuple(source, shape, named)
    if isinstance(source, Matrix):
        a = source.astype(named or source.dtype)
    elif _host.is_sparse(source):
        a = _operands.sparse("source", source, named)
    else:
        dense = _operands.dense("source", source, named)._as_values()
        if dense.ndim != 2:
            raise ShapeError(f"source must have two dimensions, but has the shape {dense.shape}")
        a = _core.submit("to_sparse", ..., dense)
    if shape not in (None, a.shape):
        raise ShapeError(f"shape is {shape}, but source has {a.shape}")
    return a


_core.set_classes(Array, Matrix)
