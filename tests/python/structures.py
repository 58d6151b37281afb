"""The one list of awkward matrices that every op is tried on. All randomness is seeded by name."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pytest
from arrays import ORDERS, TYPES, VALUE_TYPES, Csr, Dense, offsets_of
from wire import Client, Resident

Pattern = tuple[tuple[int, int], np.ndarray, np.ndarray]
FORMATS = ("csr", "csc", "coo")


def seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def random_values(rng: np.random.Generator, shape: Any, dtype: np.dtype, specials: Sequence[float] = ()) -> np.ndarray:
    """Of either sign and never small, so that each term shows in its sum. One in five is a special."""
    if dtype.kind == "i":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))
    parts = rng.uniform(-1, 1, (*np.atleast_1d(shape).astype(int), 2 if dtype.kind == "c" else 1))
    parts += np.copysign(0.5, parts)
    values = parts.view(complex if dtype.kind == "c" else float)[..., 0]
    if specials:
        values = np.where(rng.random(shape) < 0.2, rng.choice(specials, shape), values)
    return values.astype(dtype)


def with_lengths(rng: np.random.Generator, lengths: Iterable[int], cols: int) -> Pattern:
    rows = [rng.choice(cols, length, replace=False) for length in lengths]
    return (len(rows), cols), np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows)


def scattered(rng: np.random.Generator, rows: int, cols: int, count: int, replace: bool = False) -> Pattern:
    return (rows, cols), *np.divmod(rng.choice(rows * cols, count, replace=replace), max(cols, 1))


def banded(n: int, diagonals: Sequence[int]) -> Pattern:
    rows = np.repeat(np.arange(n), len(diagonals))
    cols = rows + np.tile(diagonals, n)
    inside = (cols >= 0) & (cols < n)
    return (n, n), rows[inside], cols[inside]


def power_law(rng: np.random.Generator, n: int, count: int) -> Pattern:
    """Both rows and columns are skewed, and the heavy entries repeat."""
    rows, cols = (rng.permutation(n)[(n * rng.random(count) ** power).astype(int)] for power in (5, 3))
    return (n, n), rows, cols


def patchy_stencil(rng: np.random.Generator, n: int) -> Pattern:
    """Few diagonals, but for a stretch of 32 with holes in them, and some stray entries."""
    (shape, rows, cols), (_, many_rows, many_cols) = banded(n, [-130, 0, 1]), banded(700, range(-12, 20))
    keep, (_, stray_rows, stray_cols) = rng.random(len(many_rows)) < 0.97, scattered(rng, n, n, 20)
    plain = rows >= 700
    rows = np.concatenate([rows[plain], many_rows[keep], stray_rows])
    return shape, rows, np.concatenate([cols[plain], many_cols[keep], stray_cols])


def near_and_far(rng: np.random.Generator, rows: int, cols: int, count: int) -> Pattern:
    """Most entries lie near a line from corner to corner, and the others further off than 16 bits reach."""
    shape, i, anywhere = scattered(rng, rows, cols, count)
    near = (i * (cols // rows) + anywhere % 2000) % cols
    return shape, i, np.where(rng.random(count) < 0.75, near, anywhere)


def flipped(pattern: Pattern) -> Pattern:
    return pattern[0][::-1], pattern[2], pattern[1]


def around_powers_of_two(least: int, most: int) -> list[int]:
    return [2**power + step for power in range(least, most + 1) for step in (-1, 0, 1)]


SMALL: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "0x0": lambda rng: scattered(rng, 0, 0, 0),
    "0xn": lambda rng: scattered(rng, 0, 7, 0),
    "nx0": lambda rng: scattered(rng, 7, 0, 0),
    "no_entries": lambda rng: scattered(rng, 9, 9, 0),
    "1x1": lambda rng: scattered(rng, 1, 1, 1),
    "full": lambda rng: scattered(rng, 33, 33, 33 * 33),
    "empty_rows": lambda rng: with_lengths(rng, [0, 0, 3, 0, 40, 1, 0, 0, 0, 2] * 4 + [0], 41),
    "one_row": lambda rng: with_lengths(rng, [0, 0, 300, 0], 300),
    "one_column": lambda rng: flipped(with_lengths(rng, [0, 0, 300, 0], 300)),
    "duplicates": lambda rng: scattered(rng, 12, 12, 400, replace=True),
    "zeros": lambda rng: scattered(rng, 30, 30, 200),
    "nan_inf": lambda rng: scattered(rng, 40, 40, 120),
    "banded": lambda rng: banded(70, [-9, -1, 0, 1, 2]),
    "skewed": lambda rng: power_law(rng, 130, 900),
    "wide": lambda rng: scattered(rng, 13, 150, 400),
}

# Large enough for threads, and for every bin, tile and split of the GPU's kernels.
MEDIUM: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "ladder": lambda rng: with_lengths(
        rng, rng.permutation([*range(130), *around_powers_of_two(8, 13), 16385, 20000]), 20011
    ),
    "long_columns": lambda rng: flipped(with_lengths(rng, [20000, 0, 9000, 3, 4097, *[700] * 20], 20003)),
    "even_rows": lambda rng: with_lengths(rng, rng.integers(30, 70, 1500), 1500),
    "stencil": lambda rng: patchy_stencil(rng, 17000),
    "near_and_far": lambda rng: near_and_far(rng, 3001, 140000, 45000),
    "graph": lambda rng: power_law(rng, 12000, 80000),
    "mostly_empty": lambda rng: scattered(rng, 70001, 140000, 9000),
}

# For the loops that only a few hundred thousand rows, columns or entries in a row take a second time.
LARGE: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "huge_row": lambda rng: with_lengths(rng, [5, 270_000, 0, 600], 300_007),
    "many_rows": lambda rng: banded(270_001, [0, 3]),
}
STRUCTURES = SMALL | MEDIUM | LARGE

DENSE_SHAPES = [
    *[(), (0,), (1,), (37,), (70_001,), (40_008,)],
    *[(0, 5), (5, 0), (1, 9), (33, 7), (3, 20_001), (9001, 5), (1001, 16), (260, 257), (3, 5, 6)],
]

SPECIALS = {"zeros": (0.0, -0.0), "nan_inf": (np.nan, np.inf, -np.inf, 0.0)}


def dense_arrays(rng, name: str) -> list[Dense]:
    """Every shape in each order. The last two hold NaN, infinities and zeros."""
    layouts = [(shape, order, ()) for shape in DENSE_SHAPES for order in ORDERS[: max(len(shape), 1)]]
    layouts += [((40, 3), order, SPECIALS["nan_inf"]) for order in ORDERS]
    return [Dense(random_values(rng, shape, TYPES[name], specials), order) for shape, order, specials in layouts]


@cache
def pattern_named(name: str) -> Pattern:
    rng = seeded(name)
    shape, rows, cols = STRUCTURES[name](rng)
    order = rng.permutation(len(rows))
    return shape, rows[order], cols[order]


@dataclass(frozen=True)
class Case:
    """A structure in one type, and the format that it is uploaded in; the daemon keeps CSC transposed."""

    name: str
    type: str
    format: str

    def __str__(self) -> str:
        return f"{self.name}-{self.type}-{self.format}"

    @property
    def dtype(self) -> np.dtype:
        return TYPES[self.type]

    @property
    def is_small(self) -> bool:
        return self.name in SMALL

    def random(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        return random_values(rng, shape, self.dtype, SPECIALS.get(self.name, ()))

    def some(self, rng: np.random.Generator, choices: Iterable[Any], count: int) -> list[Any]:
        """All the choices for a small case, and a few for a larger one."""
        choices = list(choices)
        return choices if self.is_small else [choices[i] for i in rng.permutation(len(choices))[:count]]

    def entries(self) -> tuple[tuple[int, int], np.ndarray, np.ndarray, np.ndarray]:
        """In no order, and with the duplicates."""
        shape, rows, cols = pattern_named(self.name)
        return shape, rows, cols, self.random(seeded(self.name + self.type), len(rows))

    @cached_property
    def matrix(self) -> Csr:
        return Csr.from_entries(*self.entries())

    def upload(self, spx: Client, a: Csr | None = None) -> Resident:
        """The case's matrix, or another in the same format."""
        a = a or self.matrix
        if self.format == "csc":
            columns = a.transposed
            return spx.make("assemble", columns.cols, columns.offsets, columns.values, format="csc", shape=a.shape)
        rows = a.offsets if self.format == "csr" else a.rows
        return spx.make("assemble", rows, a.cols, a.values, format=self.format, shape=a.shape)


def index_arrays(format: str, shape: tuple[int, int], rows: np.ndarray, cols: np.ndarray) -> list[np.ndarray]:
    """row_index and col_index, for entries that are already grouped as the format needs."""
    return [
        offsets_of(rows, shape[0]) if format == "csr" else rows,
        offsets_of(cols, shape[1]) if format == "csc" else cols,
    ]


interned_case = cache(Case)


def over_cases(types: Sequence[str] = VALUE_TYPES, medium_types: int = 2) -> pytest.MarkDecorator:
    """Each small structure in every type, each medium one in a few, by turns, and the large ones in f64."""
    cases = [
        interned_case(name, types[(i + t) % len(types)], FORMATS[t % len(FORMATS)])
        for i, name in enumerate(SMALL | MEDIUM)
        for t in range(len(types) if name in SMALL else medium_types)
    ]
    cases += [interned_case(name, "f64", "csr") for name in LARGE]
    return pytest.mark.parametrize("case", cases, ids=str)
