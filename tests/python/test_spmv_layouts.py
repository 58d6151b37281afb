"""SpMV on matrices large enough for the layouts that small ones never get: sweeps, quads, coded values and stencils."""

from functools import cache

import numpy as np
import pytest
from arrays import TYPES, Csr
from company import check_among_others, check_with_new_values
from compare import garbage
from products import blended, sparse_times_dense
from scipy import sparse
from structures import banded, random_values, seeded

N = 300_001


def scattered_entries(rng):
    """With empty rows, rows of many slots, runs of neighbours, and windows of columns that nobody uses."""
    count, long_rows = 5_000_000, rng.integers(0, N, 40)
    rows, cols = 2 * rng.integers(0, N // 2, count), rng.integers(0, N - 70_000, count)
    rows[:200_000] = rng.choice(long_rows, 200_000)
    rows[-30_000:], cols[-30_000:] = np.repeat(rows[-1000:], 30), np.tile(np.arange(N - 30, N), 1000)
    return rows, cols


def local_entries(rng):
    """A stencil, whose later rows also have stray entries, and one of them a great many."""
    _, rows, cols = banded(N, [-600, -1, 0, 1, 600])
    stray_rows = np.concatenate([rng.integers(N // 2, N, 200_000), np.full(30_000, N - 5)])
    return np.concatenate([rows, stray_rows]), np.concatenate([cols, rng.integers(0, N, len(stray_rows))])


def twin_entries(rng):
    """Runs of one to six rows with the same columns, near and far; here and there one row differs."""
    nodes = np.cumsum(rng.random(N) < 0.35)
    offsets = np.concatenate([rng.integers(-900, 900, (N, 6)), rng.integers(0, N, (N, 2))], axis=1)
    cols = (nodes[:, None] + offsets[nodes]) % N
    cols[::97, 0] = 0
    keep = (rng.random((N, 8)) < 0.8)[nodes]
    return np.nonzero(keep)[0], cols[keep]


def mostly_empty_entries(rng):
    """Every row that has entries is left out of the slices."""
    rows = np.repeat(np.arange(5, N, 16), rng.integers(33, 60, len(range(5, N, 16))))
    return np.concatenate([rows, np.full(500, 6)]), rng.integers(0, N, len(rows) + 500)


def mesh_entries(rng):
    """Rows of every length up to several quads."""
    rows = np.repeat(np.arange(N), rng.integers(0, 19, N))
    return rows, (rows + rng.integers(-3000, 3000, len(rows))) % N


@cache
def pattern_of(entries) -> Csr:
    rows, cols = entries(seeded(entries.__name__))
    return Csr.from_scipy(sparse.coo_array((np.ones(len(rows)), (rows, cols)), (N, N)))


every_pattern = pytest.mark.parametrize(
    "entries", [scattered_entries, local_entries, twin_entries, mostly_empty_entries, mesh_entries]
)


@pytest.fixture(autouse=True)
def only_on_a_gpu(backend):
    if backend == "cpu":
        pytest.skip("the CPU has one layout")


def check_spmv(spx, rng, a: Csr) -> None:
    resident, (old, x) = spx.put(a), (random_values(rng, length, a.values.dtype) for length in a.shape)
    x[::50_000] = np.nan
    y = sparse_times_dense(a, x)
    spx.check(y, "spmv", resident, x, out=spx.put(garbage(old.shape, x.dtype)))
    spx.check(blended(y, -1.5, 0.75, old), "spmv", resident, x, out=spx.put(old), alpha=-1.5, beta=0.75)


@every_pattern
@pytest.mark.parametrize("name", ["f32", "f64", "c64", "c128", "bf16"])
def test_random_values(spx, rng, entries, name):
    pattern = pattern_of(entries)
    check_spmv(spx, rng, pattern.with_values(random_values(rng, pattern.nnz, TYPES[name])))


@every_pattern
@pytest.mark.parametrize(("name", "distinct"), [("f32", 1), ("c64", 3), ("f64", 256), ("f64", 257)])
def test_few_values(spx, rng, entries, name, distinct):
    """One of them comes only once, where a sample misses it."""
    pattern, choices = pattern_of(entries), random_values(rng, distinct, TYPES[name])
    values = rng.choice(choices[: max(distinct - 1, 1)], pattern.nnz)
    values[-2] = choices[-1]
    check_spmv(spx, rng, pattern.with_values(values))


@every_pattern
def test_few_values_keep_their_nans(spx, rng, entries):
    pattern = pattern_of(entries)
    values = np.ones(pattern.nnz)
    values[:3] = np.inf, np.nan, -0.0
    values[-1:] = garbage((1,), values.dtype).values
    check_spmv(spx, rng, pattern.with_values(values))


def constant_stencil(rng, name: str, terms: int, shape: tuple[int, int] = (N, N)) -> Csr:
    """Each diagonal has holes and one value, but the first, whose rare others make up the number of terms."""
    offsets = np.array([0, -70_000, -600, -1, 1, 600, 70_000])[:terms]
    rows, term = np.nonzero(rng.random((shape[0], len(offsets))) < 0.95)
    cols, values = rows + offsets[term], random_values(rng, terms, TYPES[name])
    term[rng.choice(np.flatnonzero(term[: len(term) // 2] == 0), terms - len(offsets), replace=False)] = range(
        len(offsets), terms
    )
    inside = (cols >= 0) & (cols < shape[1])
    return Csr.from_entries(shape, rows[inside], cols[inside], values[term[inside]])


@pytest.mark.parametrize(("name", "terms"), [("f32", 7), ("f64", 5), ("c64", 9), ("f64", 32), ("f64", 33)])
@pytest.mark.parametrize("shape", [(N, N), (N + 90_000, N), (N, N + 90_000)], ids=["square", "tall", "wide"])
def test_constant_stencils(spx, rng, name, terms, shape):
    check_spmv(spx, rng, constant_stencil(rng, name, terms, shape))


@pytest.mark.parametrize("shape", [(N, N), (N + 90_000, N)], ids=["square", "tall"])
def test_a_stencil_keeps_its_bits_with_new_values(spx, rng, shape):
    check_with_new_values(spx, constant_stencil(rng, "f32", 20, shape), random_values(rng, shape[1], TYPES["f32"]))


def test_a_stencil_keeps_its_bits_in_company(spx, daemon, rng):
    a, vectors = constant_stencil(rng, "f32", 20), random_values(rng, (10, N), TYPES["f32"])
    replanned = spx.put(a)
    alone = [spx.get(spx.make("spmv", replanned, x)) for x in vectors]
    check_among_others(spx, daemon, spx.put(a), vectors, alone)


@pytest.mark.parametrize(
    ("name", "distinct"), [("f32", 5), ("f64", 100_000), ("c64", 100_000), ("c128", 100_000), ("bf16", 100_000)]
)
def test_woven_vectors_change_no_bits(spx, daemon, rng, name, distinct):
    """A graph with hubs of every size, and a band of plain diagonals."""
    shape, count = (90_001, 70_001), 1_500_000
    rows = np.concatenate([(80_000 * rng.random(count) ** 4).astype(int), np.repeat(np.arange(80_000, shape[0]), 3)])
    cols = np.concatenate([rng.integers(0, shape[1], count), (np.arange(10_001)[:, None] + [0, 1, 50]).ravel()])
    pattern = Csr.from_scipy(sparse.coo_array((np.ones(len(rows)), (rows, cols)), shape))
    a = spx.put(pattern.with_values(rng.choice(random_values(rng, distinct, TYPES[name]), pattern.nnz)))
    vectors = random_values(rng, (11, shape[1]), TYPES[name])
    vectors[3, 0] = np.nan
    check_among_others(spx, daemon, a, vectors, [spx.get(spx.make("spmv", a, x)) for x in vectors])


@every_pattern
@pytest.mark.parametrize(("name", "distinct"), [("f32", 5), ("f64", 100_000), ("c128", 100_000), ("bf16", 100_000)])
def test_new_values_change_no_bits(spx, rng, entries, name, distinct):
    pattern = pattern_of(entries)
    a = pattern.with_values(rng.choice(random_values(rng, distinct, TYPES[name]), pattern.nnz))
    check_with_new_values(spx, a, random_values(rng, N, TYPES[name]))


def test_new_values_are_packed_for_their_second_product(spx, rng):
    shape, rows, cols = banded(5000, [-1, 0, 1])
    x, y, values = (spx.put(random_values(rng, length, TYPES["f64"])) for length in (*shape, len(rows)))

    def plans_built_for(a) -> int:
        before = spx.call("statistics")["devices"]
        spx.call("spmv", y, a, x)
        after = spx.call("statistics")["devices"]
        return sum(new["plan_builds"] - old["plan_builds"] for old, new in zip(before, after, strict=True))

    planned = spx.put(Csr.from_entries(shape, rows, cols, np.ones(len(rows))))
    assert plans_built_for(planned) > 0
    renewed = spx.make("set_values", planned, values, csr_order=True)
    assert [plans_built_for(renewed) for _ in range(3)] == [0, 1, 0]


@every_pattern
@pytest.mark.parametrize("distinct", [5, 100_000])
def test_repeats_and_company_change_no_bits(spx, daemon, rng, entries, distinct):
    pattern = pattern_of(entries)
    a = pattern.with_values(rng.choice(random_values(rng, distinct, TYPES["f32"]), pattern.nnz))
    vectors, replanned = random_values(rng, (10, N), TYPES["f32"]), spx.put(a)
    alone = [spx.get(spx.make("spmv", replanned, x)) for x in vectors]
    check_among_others(spx, daemon, spx.put(a), vectors, alone)
