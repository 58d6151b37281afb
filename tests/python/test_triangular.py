"""Triangular solves, and the incomplete factorisations that share their schedule."""

import itertools
import re

import numpy as np
import pytest
from arrays import ORDERS, TYPES, Csr, Dense, widen
from compare import assert_result, garbage
from scipy import sparse
from scipy.sparse import csgraph
from structures import Case, random_values
from systems import (
    FULL_TYPES,
    SMALL,
    assert_factors,
    assert_solves,
    csr_of,
    definite,
    dominant,
    over_systems,
    split,
    triangle,
    with_dominant_diagonal,
)
from wire import Failure

TRIANGLES = [
    {"upper": upper, "unit": unit, "trans_a": trans}
    for upper, unit, trans in itertools.product((False, True), (False, True), ("plain", "transpose", "conj_transpose"))
]
WIDTHS = (1, 3, 8, 32, 70)
MOST_ELEMENTS = 900_000
KINDS = {"zero": "zero", "missing": "missing|no diagonal", "negative": "not positive|negative"}


def fit_for_a_unit_diagonal(a: Csr) -> Csr:
    """Small off the diagonal, and with a diagonal that must not be read: NaN, zero or missing."""
    sizes = abs(a.scipy().diagonal())
    values = np.where(
        a.rows == a.cols, np.where(a.rows % 3, np.nan, 0), a.values / sizes[a.rows] / sizes[a.cols] ** 0.5
    )
    return a.with_values(values.astype(a.values.dtype)).where((a.rows != a.cols) | (a.rows % 3 != 1))


def check_spsv(spx, resident, a: Csr, b: Dense, options: dict, in_place: bool = False) -> None:
    right = spx.put(b)
    out = right if in_place else spx.put(garbage(b.shape, b.values.dtype, b.order))
    x = spx.get(spx.make("spsv", resident, right, out=out, **options))
    assert len(b.shape) == 1 or x.order == b.order
    assert_solves(triangle(a, **options), x.values, b.values, f"{b.meta} {options}")
    spx.send("release", out)


@over_systems(medium_types=2)
def test_every_triangle(spx, rng, case):
    """The other triangle is there, and must be ignored."""
    plain = dominant(case.name, case.type)
    matrices = [(a, case.upload(spx, a)) for a in (plain, fit_for_a_unit_diagonal(plain))]
    chosen = TRIANGLES if case.name in SMALL else [TRIANGLES[0], TRIANGLES[6], *rng.choice(TRIANGLES, 2)]
    for turn, options in enumerate(chosen):
        a, resident = matrices[options["unit"]]
        check_spsv(spx, resident, a, Dense(case.random(rng, a.shape[0])), options, in_place=turn % 2)


@over_systems(turn=1)
def test_many_right_hand_sides(spx, rng, case):
    a = dominant(case.name, case.type)
    resident, n = case.upload(spx, a), a.shape[0]
    layouts = [(width, order) for width in (0, *WIDTHS) for order in ORDERS if n * width <= MOST_ELEMENTS]
    for turn, (width, order) in enumerate(layouts if case.name in SMALL else layouts[2::3] + layouts[-2:-1]):
        options = rng.choice([options for options in TRIANGLES if not options["unit"]])
        check_spsv(spx, resident, a, Dense(case.random(rng, n, width), order), options, in_place=turn % 3 == 2)


@pytest.mark.parametrize("type", FULL_TYPES)
def test_many_right_hand_sides_on_wide_levels(spx, rng, type):
    n, count = 15_001, 60_000
    rows, cols = rng.integers(5000, n, count), rng.integers(0, 5000, count)
    a = with_dominant_diagonal(sparse.csr_array((rng.random(count), (rows, cols)), (n, n)), rng, TYPES[type])
    resident = spx.put(a)
    for width, order in zip((9, 20, 32, 50), itertools.cycle(ORDERS)):
        check_spsv(spx, resident, a, Dense(random_values(rng, (n, width), TYPES[type]), order), {})


@pytest.mark.parametrize("type", FULL_TYPES)
@pytest.mark.parametrize("name", ["skewed", "ladder", "grid", "hubs"])
def test_nan_and_inf_reach_only_the_rows_that_depend_on_them(spx, rng, name, type):
    """Among the NaNs is the one of all ones, which a kernel might take for "not solved yet"."""
    a, dtype = dominant(name, type), TYPES[type]
    t, resident, n = triangle(a), spx.put(a), a.shape[0]
    specials = [garbage((1,), dtype).values[0], np.nan, np.inf, -np.inf]
    b, starts = random_values(rng, (n, len(specials) + 1), dtype), rng.integers(n // 2, n, len(specials))
    b[starts, range(len(specials))] = specials
    together = spx.get(spx.make("spsv", resident, b)).values
    for column in range(b.shape[1]):
        clean = np.ones(n, bool)
        if column < len(specials):
            clean[csgraph.breadth_first_order(abs(t.T), starts[column], return_predecessors=False)] = False
        for x in (together[:, column], spx.get(spx.make("spsv", resident, b[:, column])).values):
            assert np.array_equal(np.isfinite(x), clean)
            assert_solves(t[clean][:, clean], x[clean], b[clean, column])


def plain_ilu0(a: Csr, shift: float) -> np.ndarray:
    """Gaussian elimination that drops what falls outside the pattern."""
    lu, stored = widen(a.dense()) + shift * np.eye(a.shape[0]), a.ones().toarray() != 0
    for k in range(len(lu)):
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :]) * stored[k + 1 :, k + 1 :]
    return lu


def assert_pattern(got: Csr, wanted: Csr) -> None:
    assert_result(got.with_values(np.zeros_like(got.values)), wanted.with_values(np.zeros_like(wanted.values)))


def assert_like(got: Csr, wanted: np.ndarray) -> None:
    np.testing.assert_allclose(
        got.dense(), wanted, rtol=0, atol=100 * np.finfo(got.values.dtype).eps * abs(wanted).max(initial=0)
    )


@over_systems(medium_types=2)
def test_ilu0(spx, case):
    a = dominant(case.name, case.type)
    resident = case.upload(spx, a)
    for shift in (0, 0.25):
        lu = spx.get(spx.make("ilu0", resident, shift=shift))
        assert_pattern(lu, a)
        assert_factors(*split(lu), a, shift)
        if case.name in SMALL:
            assert_like(lu, plain_ilu0(a, shift))
    assert_result(spx.get(resident), a, "the input")


@over_systems(medium_types=2, turn=2)
def test_ic0_reads_only_the_lower_triangle(spx, case):
    whole = definite(case.name, case.type)
    lower, spoilt = whole.where(whole.cols <= whole.rows), np.where(whole.cols > whole.rows, np.nan, whole.values)
    for a, shift in ((whole.with_values(spoilt), 0), (lower, 0.25)):
        factor = spx.get(spx.make("ic0", case.upload(spx, a), shift=shift))
        assert_pattern(factor, lower)
        assert_factors(factor.scipy(), sparse.csr_array(factor.scipy().conj().T), lower, shift)
        diagonal = factor.scipy().diagonal()
        assert (diagonal.real > 0).all() and (diagonal.imag == 0).all()
        if case.name in SMALL:
            lu = plain_ilu0(whole, shift)
            assert_like(factor, (np.tril(lu, -1) + np.eye(len(lu))) * np.sqrt(lu.diagonal()))


@pytest.mark.parametrize("type", ["f32", "c128"])
@pytest.mark.parametrize("name", ["0x0", "skewed", "graph"])
def test_a_preconditioner_is_a_combined_factor(spx, name, type):
    a = definite(name, type)
    resident = Case(name, type, "csc").upload(spx, a)
    for precond, wanted in (("jacobi", a.where(a.rows == a.cols)), ("ilu0", a), ("ic0", a)):
        m = spx.get(spx.make("precondition", resident, precond=precond, shift=0.5))
        assert_pattern(m, wanted)
        assert_factors(*split(m), wanted, 0.5)


@pytest.mark.parametrize("name, type", [("ladder", "f32"), ("dense", "c64"), ("wide_band", "f64"), ("graph", "c128")])
def test_a_factor_has_the_same_bits_beside_a_huge_row(spx, name, type):
    """On a GPU that row calls for another kernel, as a shortage of memory does."""
    a = definite(name, type)
    both = csr_of(sparse.block_diag([a.scipy(), definite("huge_last", type).scipy()]), type)
    for op in ("ilu0", "ic0"):
        alone, beside = (spx.get(spx.make(op, matrix)).values for matrix in (a, both))
        assert_result(Dense(beside[: len(alone)]), alone, op)


@pytest.mark.parametrize("name", ["skewed", "grid"])
def test_new_values_are_used_and_old_results_stay(spx, rng, name):
    first = definite(name, "f64")
    second = first.with_values(first.values * np.where(first.rows == first.cols, 3, rng.uniform(-1, 1, first.nnz)))
    resident, b, results = spx.put(first), random_values(rng, first.shape[0], TYPES["f64"]), []
    for a in (first, second):
        spx.make("set_values", resident, a.values, out=resident)
        solves = [spx.make("spsv", resident, b, **options) for options in TRIANGLES[:2]]
        results.append((a, solves, spx.make("ilu0", resident), spx.make("ic0", resident)))
    for a, solves, lu, cholesky in results:
        for x, options in zip(solves, TRIANGLES, strict=False):
            assert_solves(triangle(a, **options), spx.get(x).values, b)
        assert_factors(*split(spx.get(lu)), a)
        factor = spx.get(cholesky).scipy()
        assert_factors(factor, sparse.csr_array(factor.T), a.where(a.cols <= a.rows))


def expect_pivot_error(spx, row: int, kind: str, op: str, *inputs, **options) -> None:
    spx.make(op, *inputs, **options)
    with pytest.raises(Failure) as caught:
        spx.wait()
    status, message = caught.value.status, caught.value.message
    assert status == "pivot" and message.startswith(op), message
    assert re.search(rf"\brow {row}\b", message) and re.search(KINDS[kind], message), message


@pytest.mark.parametrize("type", ["f64", "c64"])
@pytest.mark.parametrize("n", [9, 40_000])
@pytest.mark.parametrize("first, later", list(itertools.product(["zero", "missing"], repeat=2)))
def test_the_first_bad_diagonal_entry_is_named(spx, n, type, first, later):
    """Only even rows are coupled, so that elimination leaves the zeros in the odd ones as they are."""
    row, rows = n // 6 * 2 + 1, np.arange(n)
    coupling = np.where(rows[:-2] % 2, 0, -1.0)
    a = sparse.diags_array([coupling, np.full(n, 4.0), coupling], offsets=[-2, 0, 2]).tocsr()
    a.eliminate_zeros()
    a = csr_of(a, type)
    for at, kind in ((row, first), (n // 2 * 2 - 1, later)):
        a = a.with_values(np.where(a.rows == at, 0, a.values)) if kind == "zero" else a.where(a.rows != at)
    resident, b = spx.put(a), np.ones(n, TYPES[type])
    for options in ({}, {"upper": True}, {"trans_a": "transpose"}, {}):
        expect_pivot_error(spx, row, first, "spsv", resident, b, **options)
    expect_pivot_error(spx, row, first, "spsv", resident, np.ones((n, 3), TYPES[type]))
    expect_pivot_error(spx, row, first, "ilu0", resident)
    expect_pivot_error(spx, row, first, "ic0", resident)
    for precond in ("jacobi", "ilu0", "ic0"):
        expect_pivot_error(spx, row, first, "precondition", resident, precond=precond)
        expect_pivot_error(spx, row, first, "solve", None, resident, b, precond=precond)
    assert_solves(triangle(a, unit=True), spx.get(spx.make("spsv", resident, b, unit=True)).values, b)


@pytest.mark.parametrize("type", FULL_TYPES)
@pytest.mark.parametrize("before", [0, 30_000])
def test_a_pivot_that_goes_bad_in_elimination_is_named_and_a_shift_mends_it(spx, before, type):
    for op, corner, kind in (("ilu0", 4, "zero"), ("ic0", 1, "negative")):
        block = [[1, 2, 0], [2, corner, 1], [0, 1, 3]]
        a = csr_of(sparse.block_diag([sparse.eye_array(before), *[sparse.csr_array(block)] * 50]), type)
        expect_pivot_error(spx, before + 1, kind, op, a)
        factor = spx.get(spx.make(op, a, shift=2))
        sides = split(factor) if op == "ilu0" else (factor.scipy(), sparse.csr_array(factor.scipy().T))
        assert_factors(*sides, a, 2)


def test_a_pivot_error_goes_with_the_values_that_caused_it(spx):
    resident, b = spx.put(csr_of([[2, None], [1, 0]])), np.array([2.0, 5.0])
    for _ in range(2):
        expect_pivot_error(spx, 1, "zero", "spsv", resident, b)
        spx.make("set_values", resident, np.array([2.0, 1, 4]), out=resident)
        spx.check(np.ones(2), "spsv", resident, b)
        spx.make("set_values", resident, np.array([2.0, 1, -0.0]), out=resident)


@pytest.mark.parametrize("name", ["ladder", "graph", "grid", "hubs"])
def test_repeats_give_identical_bits(spx, rng, name):
    """In single precision, where any change in the order of a sum shows. Some repeats rebuild the plans."""
    a, first = definite(name, "f32"), None
    x, many = (spx.put(random_values(rng, shape, TYPES["f32"])) for shape in (a.shape[0], (a.shape[0], 5)))
    for resident in [spx.put(a), spx.put(a), spx.put(a)] * 3:
        results = [spx.make("spsv", resident, b, upper=upper) for b in (x, many) for upper in (False, True)]
        results += [spx.make(op, resident) for op in ("ilu0", "ic0")]
        bits = [spx.get(result).values.tobytes() for result in results]
        first = first or bits
        assert [ours == theirs for ours, theirs in zip(bits, first, strict=True)] == [True] * len(bits)
