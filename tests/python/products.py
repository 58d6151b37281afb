"""The products in double precision, each with the magnitudes that bound its rounding errors."""

from typing import Any

import numpy as np
from arrays import Csr, Dense, widen
from compare import Near
from wire import Client

TRANSPOSES = ("plain", "transpose", "conj_transpose")
FACTORS = ("default", "numbers", "zero_beta", "resident", "resident_zero_beta")


def conjugated(x: np.ndarray) -> np.ndarray:
    return x.conj() if x.dtype.kind == "c" else x


def after(trans: str, a: Any) -> Any:
    """op(a), which is also its own inverse."""
    if trans == "plain":
        return a
    if isinstance(a, Csr):
        return a.transposed if trans == "transpose" else a.transposed.with_values(conjugated(a.transposed.values))
    return (a if trans == "transpose" else conjugated(a)).swapaxes(-1, -2)


def factors(spx: Client, kind: str, dtype: np.dtype) -> tuple[complex, complex, dict[str, Any]]:
    """alpha, beta, and the options that give them. Every type holds them exactly."""
    if kind == "default":
        return 1, 0, {}
    alpha, beta = (-1.5 + 0.25j, 0.75 - 2j) if dtype.kind == "c" else (-1.5, 0.75)
    options = {"alpha": alpha, "beta": 0 if kind.endswith("zero_beta") else beta}
    if kind.startswith("resident"):
        return *options.values(), {key: spx.put(np.array(value, dtype)) for key, value in options.items()}
    return *options.values(), options


def blended(result: Near, alpha: complex, beta: complex = 0, old: np.ndarray | None = None) -> Near:
    added = beta * widen(old) if beta else 0
    exact = result.exact.with_values(np.asarray(alpha * result.exact.values + added))
    return Near(exact, result.dtype, abs(alpha) * result.magnitude + abs(added), result.terms)


def sparse_times_dense(a: Csr, x: np.ndarray, order: str = "row") -> Near:
    matrix, wide, terms = a.scipy(), widen(x), np.diff(a.offsets)
    return Near(Dense(matrix @ wide, order), x.dtype, abs(matrix) @ abs(wide), terms[:, None] if x.ndim > 1 else terms)


def sparse_product(a: Csr, b: Csr, structure: Csr | None = None) -> Near:
    """SciPy drops the zeros of a product, so the pattern comes from a product of ones."""
    terms = Csr.from_scipy(a.ones() @ b.ones())
    pattern = structure or terms
    exact, magnitude = (Csr.from_scipy(f(a.scipy()) @ f(b.scipy())).at(pattern.keys) for f in (lambda x: x, abs))
    return Near(pattern.with_values(exact), a.values.dtype, magnitude, terms.at(pattern.keys))


def sampled_product(s: Csr, u: np.ndarray, v: np.ndarray) -> Near:
    rows, cols = widen(u), np.ascontiguousarray(widen(v).T)
    exact, magnitude = np.zeros(s.nnz, rows.dtype), np.zeros(s.nnz)
    for out, left, right in (exact, rows, cols), (magnitude, abs(rows), abs(cols)):
        for first in range(0, s.nnz, 2048):
            part = slice(first, first + 2048)
            out[part] = np.einsum("ij,ij->i", left[s.rows[part]], right[s.cols[part]])
    return Near(s.with_values(exact), u.dtype, magnitude, u.shape[1])
