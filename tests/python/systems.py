"""Square matrices for the solves, and the properties that define their right answers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytest
from arrays import TYPES, Csr, Dense, widen
from compare import assert_all
from scipy import sparse
from structures import FORMATS, Case, Pattern, banded, flipped, power_law, random_values, scattered, seeded
from wire import Client, Resident

FULL_TYPES = ("f32", "f64", "c64", "c128")


def joined(*patterns: Pattern) -> Pattern:
    return patterns[0][0], *(np.concatenate([pattern[axis] for pattern in patterns]) for axis in (1, 2))


def full_row(n: int, row: int) -> Pattern:
    return (n, n), np.full(n, row), np.arange(n)


def cross(n: int, at: int) -> Pattern:
    return joined(full_row(n, at), flipped(full_row(n, at)))


def ladder(rng: np.random.Generator, n: int) -> Pattern:
    """Rows of every length up to 130, and some around the powers of two, spread among short ones."""
    lengths = [*range(130), 255, 256, 257, 511, 513, 1023, 1025, 2049, 4097]
    rows = np.repeat(rng.choice(n, len(lengths), replace=False), lengths)
    return joined(((n, n), rows, rng.integers(0, n, len(rows))), scattered(rng, n, n, n))


def hubs(rng: np.random.Generator, n: int) -> Pattern:
    """Long rows that depend on each other, and a few dozen wide levels."""
    rows = np.repeat(rng.choice(n, 16, replace=False), 1300)
    long_rows = (n, n), rows, rng.integers(0, n, len(rows))
    return joined(long_rows, flipped(long_rows), scattered(rng, n, n, 5 * n, replace=True))


# Each also gets its whole diagonal.
SMALL: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "0x0": lambda rng: banded(0, [0]),
    "1x1": lambda rng: banded(1, [0]),
    "diagonal": lambda rng: banded(67, [0]),
    "full": lambda rng: scattered(rng, 33, 33, 33 * 33),
    "banded": lambda rng: banded(70, [-9, -1, 1, 2]),
    "skewed": lambda rng: power_law(rng, 130, 900),
    "cross": lambda rng: cross(100, 40),
}
MEDIUM: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "dense": lambda rng: scattered(rng, 300, 300, 80_000),
    "ladder": lambda rng: ladder(rng, 9001),
    "grid": lambda rng: banded(150 * 150, [-150, -1, 1, 150]),
    "wide_band": lambda rng: banded(2500, range(-40, 41)),
    "graph": lambda rng: power_law(rng, 6000, 25_000),
    "hubs": lambda rng: hubs(rng, 20_000),
    "chain": lambda rng: banded(100_001, [-1, 1]),
    "huge_first": lambda rng: cross(70_001, 0),
    "huge_last": lambda rng: cross(70_001, 70_000),
    "few_levels": lambda rng: scattered(rng, 270_001, 270_001, 400_000, replace=True),
}


def with_dominant_diagonal(a: sparse.sparray, rng: np.random.Generator, dtype: np.dtype) -> Csr:
    """Dominant by rows and by columns; of either sign, and complex if the type is."""
    sizes = abs(a).sum(axis=0) + abs(a).sum(axis=1) + 1
    phases = random_values(rng, a.shape[0], dtype)
    out = Csr.from_scipy(a + sparse.diags_array(sizes * phases / abs(phases), shape=a.shape))
    return out.with_values(out.values.astype(dtype))


@cache
def off_diagonal(name: str, type: str) -> sparse.csr_array:
    rng = seeded(name)
    shape, rows, cols = (SMALL | MEDIUM)[name](rng)
    a = Csr.from_entries(shape, rows, cols, widen(random_values(rng, len(rows), TYPES[type])))
    return a.where(a.rows != a.cols).scipy()


@cache
def dominant(name: str, type: str) -> Csr:
    return with_dominant_diagonal(off_diagonal(name, type), seeded(name + type), TYPES[type])


@cache
def definite(name: str, type: str) -> Csr:
    """Hermitian, with a dominant positive diagonal."""
    a = off_diagonal(name, type)
    a = a + a.conj().T
    out = Csr.from_scipy(a + sparse.diags_array(1.25 * abs(a).sum(axis=1) + 1, shape=a.shape))
    return out.with_values(out.values.astype(TYPES[type]))


def over_systems(medium_types: int = 1, turn: int = 0) -> pytest.MarkDecorator:
    """Each small structure in every type, and each medium one in a few, by turns."""
    cases = [
        Case(name, FULL_TYPES[(i + t + turn) % len(FULL_TYPES)], FORMATS[(i + t) % len(FORMATS)])
        for i, name in enumerate(SMALL | MEDIUM)
        for t in range(len(FULL_TYPES) if name in SMALL else medium_types)
    ]
    return pytest.mark.parametrize("case", cases, ids=str)


def csr_of(rows: Any, type: str = "f64") -> Csr:
    """From a SciPy matrix, or from lists in which None is absent."""
    if sparse.issparse(rows):
        a = Csr.from_scipy(rows)
        return a.with_values(a.values.astype(TYPES[type]))
    cells = np.array(rows, dtype=object)
    i, j = np.nonzero(cells != None)  # noqa: E711
    return Csr.from_entries(cells.shape, i, j, cells[i, j].astype(TYPES[type]))


def laplacian(n: int, type: str = "f64") -> Csr:
    return csr_of(sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n)), type)


def triangle(a: Csr, upper: bool = False, unit: bool = False, trans_a: str = "plain") -> sparse.csr_array:
    """The matrix that spsv solves with."""
    keep = (a.cols >= a.rows if upper else a.cols <= a.rows) & ~(unit & (a.cols == a.rows))
    t = a.where(keep).scipy() + unit * sparse.eye_array(a.shape[0])
    return sparse.csr_array({"plain": t, "transpose": t.T, "conj_transpose": t.conj().T}[trans_a])


def roundings(dtype: np.dtype, terms: np.ndarray) -> np.ndarray:
    return (16 + 2 * np.sqrt(terms)) * np.finfo(dtype).eps


def assert_solves(t: sparse.csr_array, x: np.ndarray, b: np.ndarray, what: str = "") -> None:
    """Each row of T x = b holds to within the rounding of its own terms."""
    assert (x.shape, x.dtype) == (b.shape, b.dtype)
    product, allowed = t @ widen(x), roundings(b.dtype, np.diff(t.indptr))
    bound = (allowed * (abs(t) @ abs(widen(x)) + abs(b)).T).T
    assert_all((abs(product - b) <= bound) & np.isfinite(x), f"{what}: T x", product, b)


def product_at(left: sparse.csr_array, right: sparse.csr_array, at: Csr) -> np.ndarray:
    """By whichever way is short: the whole product, or a dot product for each position."""
    columns = sparse.csr_array(right.T)
    whole = np.diff(right.indptr)[left.indices].sum()
    if at.nnz and whole > (np.diff(left.indptr)[at.rows] + np.diff(columns.indptr)[at.cols]).sum():
        return left[at.rows].multiply(columns[at.cols]).sum(axis=1)
    return Csr.from_scipy(left @ right).at(at.keys)


def assert_factors(left: sparse.csr_array, right: sparse.csr_array, a: Csr, shift: float = 0) -> None:
    """The product is A + shift I at A's positions, which defines an incomplete factorisation."""
    wanted, product = widen(a.values) + shift * (a.rows == a.cols), product_at(left, right, a)
    terms = np.minimum(np.diff(left.indptr)[a.rows], np.bincount(right.indices, minlength=a.shape[1])[a.cols])
    bound = roundings(a.values.dtype, terms) * (product_at(abs(left), abs(right), a) + abs(wanted))
    assert_all((abs(product - wanted) <= bound) & np.isfinite(product), "the product", product, wanted)


def split(lu: Csr) -> tuple[sparse.csr_array, sparse.csr_array]:
    return triangle(lu, unit=True), triangle(lu, upper=True)


def residuals(a: Csr, x: np.ndarray, b: np.ndarray) -> np.ndarray:
    """|b - A x| / |b| of each column."""
    return np.linalg.norm(b - a.scipy() @ widen(x), axis=0) / np.linalg.norm(widen(b), axis=0)


def solve(
    spx: Client,
    a: Csr | Resident,
    b: Any,
    m: Resident | None = None,
    values: Any = None,
    x0: Any = None,
    details: Resident | None = None,
    **options: Any,
) -> tuple[np.ndarray, dict[str, Any]]:
    """x and the outcome."""
    x = spx.new() if x0 is None else spx.put(x0)
    outcome = spx.call("solve", x, details, *map(spx.put, (a, b, m, values)), guess=x0 is not None, **options)
    result = spx.get(x)
    spx.send("release", x)
    assert isinstance(result, Dense)
    return result.values, outcome
