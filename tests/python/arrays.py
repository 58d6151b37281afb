"""Arrays and matrices on the host, in every type of spx; SciPy's own hold neither f16 nor bf16."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from scipy import sparse

TYPES = {
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "c64": np.dtype(np.complex64),
    "c128": np.dtype(np.complex128),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
}
VALUE_TYPES = ("f32", "f64", "c64", "c128", "f16", "bf16")
REAL_TYPES = ("f32", "f64", "f16", "bf16")
ORDERS = ("row", "col")


def type_name(dtype: np.dtype) -> str:
    return next(name for name, known in TYPES.items() if known == dtype)


def real_type(dtype: np.dtype) -> np.dtype:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def working_type(dtype: np.dtype) -> np.dtype:
    """The least precise type in which spx may compute."""
    return TYPES["f32"] if dtype.itemsize == 2 else dtype


def widen(x: np.ndarray) -> np.ndarray:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


@dataclass(frozen=True)
class Dense:
    """NumPy's orders cannot describe a batch of column-major matrices, so the order is kept apart."""

    values: np.ndarray
    order: str = "row"

    @property
    def meta(self) -> dict[str, Any]:
        return {"dtype": type_name(self.values.dtype), "shape": self.values.shape, "order": self.order}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def memory(self) -> np.ndarray:
        return (self.values.swapaxes(-1, -2) if self.order == "col" and self.values.ndim > 1 else self.values).ravel()

    @staticmethod
    def from_memory(memory: np.ndarray, shape: tuple[int, ...], order: str) -> "Dense":
        if order == "row" or len(shape) < 2:
            return Dense(memory.reshape(shape), order)
        return Dense(memory.reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2), order)

    def with_values(self, values: np.ndarray) -> "Dense":
        return replace(self, values=values)


def offsets_of(lines: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([[0], np.bincount(lines, minlength=count).cumsum()])


@dataclass(frozen=True)
class Csr:
    """Sorted and without duplicates. Zeros are entries like any other."""

    shape: tuple[int, int]
    offsets: np.ndarray
    cols: np.ndarray
    values: np.ndarray

    @staticmethod
    def from_entries(shape: tuple[int, int], rows: np.ndarray, cols: np.ndarray, values: np.ndarray) -> "Csr":
        """Sums duplicates in the order given."""
        keys, first, places = np.unique(rows.astype(np.int64) << 32 | cols, return_index=True, return_inverse=True)
        sums = values[first]
        if len(keys) < len(values):
            sums, later = sums.astype(working_type(values.dtype)), np.delete(np.arange(len(values)), first)
            np.add.at(sums, places[later], values[later].astype(sums.dtype))
        return Csr(shape, offsets_of(rows[first], shape[0]), cols[first], sums.astype(values.dtype))

    @staticmethod
    def from_scipy(a: sparse.sparray) -> "Csr":
        a = sparse.csr_array(a)
        a.sum_duplicates()
        return Csr(a.shape, a.indptr, a.indices, a.data)

    @property
    def nnz(self) -> int:
        return len(self.values)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.offsets))

    @cached_property
    def keys(self) -> np.ndarray:
        return self.rows << 32 | self.cols

    def with_values(self, values: np.ndarray) -> "Csr":
        return replace(self, values=values)

    def scipy(self) -> sparse.csr_array:
        return sparse.csr_array((widen(self.values), self.cols, self.offsets), self.shape)

    def ones(self) -> sparse.csr_array:
        """The pattern, in a form that no sum or product of SciPy's drops entries from."""
        return self.with_values(np.ones(self.nnz)).scipy()

    def moved(self, move: Any) -> "Csr":
        """The result of a SciPy function that only moves entries. It moves their numbers, from 1."""
        numbers = Csr.from_scipy(move(self.with_values(np.arange(1.0, self.nnz + 1)).scipy()))
        return numbers.with_values(self.values[numbers.values.astype(np.int64) - 1])

    @cached_property
    def transposed(self) -> "Csr":
        return self.moved(lambda a: a.T)

    def where(self, keep: np.ndarray) -> "Csr":
        return Csr(self.shape, offsets_of(self.rows[keep], self.shape[0]), self.cols[keep], self.values[keep])

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """Where the entries with these keys lie, or -1."""
        places = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[places] == keys, places, -1)

    def at(self, keys: np.ndarray) -> np.ndarray:
        return np.append(self.values, np.zeros(1, self.values.dtype))[self.positions(keys)]

    def dense(self) -> np.ndarray:
        out = np.zeros(self.shape, self.values.dtype)
        out[self.rows, self.cols] = self.values
        return out
