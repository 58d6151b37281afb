"""SpMV, SpMM, SpGEMM and SDDMM against SciPy."""

from itertools import product

import numpy as np
import pytest
from arrays import ORDERS, TYPES, VALUE_TYPES, Csr, Dense, widen
from compare import Near, garbage
from products import FACTORS, TRANSPOSES, after, blended, factors, sampled_product, sparse_product, sparse_times_dense
from structures import Case, banded, interned_case, over_cases, random_values, scattered, with_lengths

every_case = over_cases(medium_types=len(VALUE_TYPES))
WIDTHS = (0, 1, 2, 3, 4, 7, 8, 16, 17, 32, 33, 64, 100, 128, 257)
MOST_ELEMENTS = 600_000


def widths_for(case: Case) -> list[int]:
    a = case.matrix
    return [
        width for width in WIDTHS[0 if case.is_small else 1 :] if width * max(*a.shape, a.nnz // 20) <= MOST_ELEMENTS
    ]


def check_blend(spx, rng, case, result: Near, kind: str, op: str, *inputs, **options) -> None:
    """Checks alpha result + beta out. Where beta is zero, out holds NaN."""
    alpha, beta, given = factors(spx, kind, case.dtype)
    shape, order = result.exact.shape, result.exact.order
    old = Dense(case.random(rng, *shape), order) if beta else garbage(shape, case.dtype, order)
    out = spx.put(old) if given else None
    spx.check(blended(result, alpha, beta, old.values), op, *inputs, out=out, **given, **options)


def batch_of(results: list[Near], order: str) -> Near:
    exact = np.stack([result.exact.values for result in results])
    return Near(Dense(exact, order), results[0].dtype, np.stack([r.magnitude for r in results]), results[0].terms)


def spmm_result(a: Csr, b: np.ndarray, sparse_first: bool, order: str) -> Near:
    if sparse_first:
        return sparse_times_dense(a, b, order)
    c = sparse_times_dense(a.transposed, b.T)
    return Near(Dense(c.exact.values.T, order), c.dtype, c.magnitude.T, c.terms.T)


def stored(x: np.ndarray, trans: str, order: str) -> Dense:
    """The array whose op() is x, laid out in `order`."""
    if trans == "plain":
        return Dense(x, order)
    return Dense(after(trans, x), "col" if order == "row" else "row")


@every_case
@pytest.mark.parametrize("vendor", [False, True], ids=["own", "vendor"])
def test_spmv(spx, rng, case, vendor):
    resident = case.upload(spx)
    for trans in TRANSPOSES:
        a = after(trans, case.matrix)
        x = case.random(rng, a.shape[1])
        y = sparse_times_dense(a, x)
        for kind in case.some(rng, FACTORS, 2):
            check_blend(spx, rng, case, y, kind, "spmv", resident, x, trans_a=trans, vendor=vendor)


@over_cases(medium_types=3)
def test_spmv_batches(spx, rng, case):
    resident = case.upload(spx)
    for trans, (many_x, many_a) in case.some(rng, product(TRANSPOSES, [(1, 0), (0, 1), (1, 1)]), 3):
        batch, cols = rng.choice([1, 2, 5, 9]), case.matrix.shape[trans == "plain"]
        x, sets = case.random(rng, batch, cols), case.random(rng, batch, case.matrix.nnz)
        matrices = [case.matrix.with_values(values) if many_a else case.matrix for values in sets]
        y = batch_of([sparse_times_dense(after(trans, a), x[i * many_x]) for i, a in enumerate(matrices)], "row")
        inputs = resident, x if many_x else x[0], sets if many_a else None
        check_blend(spx, rng, case, y, rng.choice(FACTORS), "spmv", *inputs, trans_a=trans)


@over_cases()
def test_products_use_new_values(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    for _ in range(2):
        for trans in TRANSPOSES[::2]:
            x = case.random(rng, a.shape[trans == "plain"])
            spx.check(sparse_times_dense(after(trans, a), x), "spmv", resident, x, trans_a=trans)
        a = a.with_values(case.random(rng, a.nnz))
        spx.make("set_values", resident, a.values, out=resident, csr_order=True)


@over_cases(medium_types=1)
def test_nan_reaches_only_the_rows_that_use_it(spx, rng, case):
    """A layout's padding would most likely point at the first or the last column."""
    a, resident = case.matrix, case.upload(spx)
    b = case.random(rng, a.shape[1], 3)
    b[:1] = b[-1:] = b[::5000] = np.nan
    spx.check(sparse_times_dense(a, b[:, 0]), "spmv", resident, b[:, 0])
    spx.check(sparse_times_dense(a, b), "spmm", resident, b)


@over_cases()
def test_products_in_place(spx, rng, case):
    n = min(case.matrix.shape)
    a, x = case.matrix.moved(lambda a: a[:n, :n]), case.random(rng, n)
    y = spx.put(x)
    spx.check(blended(sparse_times_dense(a, x), 1, 2, x), "spmv", case.upload(spx, a), y, out=y, beta=2)
    b = Dense(case.random(rng, n, 5), str(rng.choice(ORDERS)))
    c = spx.put(b)
    spx.check(sparse_times_dense(a, b.values, b.order), "spmm", case.upload(spx, a), c, out=c)


def check_spmm(spx, rng, case, resident, sparse_first, order, width, many_b=False, many_a=False):
    """`order` is that of the dense factor after its op, and so of the result."""
    trans_sparse, trans_dense = map(str, rng.choice(TRANSPOSES, 2))
    batch = rng.integers(1, 4) if many_a or many_b else 1
    inner = case.matrix.shape[(trans_sparse == "plain") == sparse_first]
    b = case.random(rng, batch, *((inner, width) if sparse_first else (width, inner)))
    sets = case.random(rng, batch, case.matrix.nnz) if many_a else [case.matrix.values] * batch
    matrices = [after(trans_sparse, case.matrix.with_values(values)) for values in sets]
    results = [spmm_result(a, b[i * many_b], sparse_first, order) for i, a in enumerate(matrices)]
    c = batch_of(results, order) if many_a or many_b else results[0]
    step = 1 if sparse_first else -1
    inputs = [resident, stored(b if many_b else b[0], trans_dense, order)][::step]
    options = dict(zip(("trans_a", "trans_b"), [trans_sparse, trans_dense][::step], strict=True))
    check_blend(spx, rng, case, c, rng.choice(FACTORS), "spmm", *inputs, sets if many_a else None, **options)


@every_case
def test_spmm(spx, rng, case):
    resident = case.upload(spx)
    for sparse_first, order in product([True, False], ORDERS):
        for width in rng.choice(widths_for(case), 3 if case.is_small else 1, replace=False):
            check_spmm(spx, rng, case, resident, sparse_first, order, width)


@over_cases()
def test_spmm_batches(spx, rng, case):
    resident = case.upload(spx)
    for sparse_first, many in case.some(rng, product([True, False], [(1, 0), (0, 1), (1, 1)]), 2):
        width = rng.choice(widths_for(case)[:9])
        check_spmm(spx, rng, case, resident, sparse_first, str(rng.choice(ORDERS)), width, *many)


def random_matrix(rng, case, rows: int, cols: int, count: int) -> Csr:
    pattern = scattered(rng, rows, cols, min(count, rows * cols))
    return Csr.from_entries(*pattern, case.random(rng, len(pattern[1])))


@over_cases(medium_types=3)
def test_spgemm(spx, rng, case):
    """The case is either factor, and the other is narrow, so that products collide, or wide."""
    resident = case.upload(spx)
    for is_first, outer in case.some(rng, product([True, False], [0, 5, 300, 50_000, 600_000]), 3):
        trans_a, trans_b = map(str, rng.choice(TRANSPOSES, 2))
        own = after(trans_a if is_first else trans_b, case.matrix)
        inner = own.shape[is_first]
        other = random_matrix(rng, case, *((inner, outer) if is_first else (outer, inner)), min(2 * inner, 50_000))
        given = case.upload(spx, after(trans_b if is_first else trans_a, other))
        (a, b), inputs = ((own, other), (resident, given)) if is_first else ((other, own), (given, resident))
        alpha, _, options = factors(spx, rng.choice(FACTORS), case.dtype)
        options.pop("beta", None)
        wanted = blended(sparse_product(a, b), alpha)
        spx.check(wanted, "spgemm", *inputs, trans_a=trans_a, trans_b=trans_b, **options)


@pytest.mark.parametrize("name", VALUE_TYPES)
def test_spgemm_of_many_tiny_rows(spx, rng, name):
    """Threads merge them on a GPU. Some are empty, and a few too long for that."""

    def factor(rows, cols):
        shape, i, j = with_lengths(rng, rng.choice([0, 1, 3, 8, 9], rows, p=[0.2, 0.3, 0.3, 0.18, 0.02]), cols)
        return Csr.from_entries(shape, i, j, random_values(rng, len(i), TYPES[name]))

    a, b = factor(40_000, 500), factor(500, 60)
    spx.check(sparse_product(a, b), "spgemm", a, b)


@pytest.mark.parametrize("cols", [700, 2**20, 2**22 + 1])
@pytest.mark.parametrize("name", VALUE_TYPES)
def test_spgemm_of_rows_that_just_fit(spx, rng, name, cols):
    """A GPU sorts a row's products in a power of two of slots. Each row has the last column twice."""
    lengths = [2**power + more for power in range(1, 14) for more in (-1, 0, 1)]
    inner = max(lengths)
    i = np.repeat(np.arange(len(lengths)), lengths)
    j = np.concatenate([np.arange(length) for length in lengths])
    a = Csr.from_entries((len(lengths), inner), i, j, random_values(rng, len(i), TYPES[name]))
    reached = np.append([cols - 1] * 2, rng.integers(0, cols, inner - 2))
    b = Csr.from_entries((inner, cols), np.arange(inner), reached, random_values(rng, inner, TYPES[name]))
    spx.check(sparse_product(a, b), "spgemm", a, b)


@pytest.mark.parametrize("run", [14, 50])
@pytest.mark.parametrize("name", VALUE_TYPES)
def test_spgemm_of_long_runs_at_its_structure(spx, rng, name, run):
    """A GPU sums such rows in strokes of 16 or 32 products. Some rows of each factor are empty."""

    def factor(rows, cols, lengths):
        shape, i, j = with_lengths(rng, rng.choice(lengths, rows), cols)
        return Csr.from_entries(shape, i, j, random_values(rng, len(i), TYPES[name]))

    a, b = factor(203, 100, [0, 1, 20, 70]), factor(100, 90, [0, run, run, run + 3])
    resident_a, resident_b = spx.put(a), spx.put(b)
    c = spx.make("spgemm", resident_a, resident_b)
    spx.check(sparse_product(a, b), "spgemm", resident_a, resident_b, c)


@over_cases()
def test_spgemm_at_a_structure(spx, rng, case):
    """First the product's own pattern, with new values; then a pattern that has nothing to do with it."""
    a = case.matrix
    b = random_matrix(rng, case, a.shape[1], 60, min(2 * a.shape[1], 50_000))
    resident_a, resident_b = case.upload(spx), spx.put(b)
    c = spx.make("spgemm", resident_a, resident_b)
    for _ in range(2):
        a = a.with_values(case.random(rng, a.nnz))
        spx.make("set_values", resident_a, a.values, out=resident_a, csr_order=True)
        spx.check(sparse_product(a, b), "spgemm", resident_a, resident_b, c, out=c)
    mask = random_matrix(rng, case, a.shape[0], 60, 20 * min(a.shape[0], 2000))
    spx.check(sparse_product(a, b, mask), "spgemm", resident_a, resident_b, case.upload(spx, mask))


def check_sddmm(spx, rng, case, resident, order_u, order_v, inner):
    s, (trans_a, trans_b) = case.matrix, map(str, rng.choice(TRANSPOSES, 2))
    u, v = case.random(rng, s.shape[0], inner), case.random(rng, inner, s.shape[1])
    alpha, beta, options = factors(spx, rng.choice(FACTORS), case.dtype)
    inputs = resident, stored(u, trans_a, order_u), stored(v, trans_b, order_v)
    wanted = blended(sampled_product(s, u, v), alpha, beta, s.values)
    spx.check(wanted, "sddmm", *inputs, trans_a=trans_a, trans_b=trans_b, **options)


@every_case
def test_sddmm(spx, rng, case):
    resident = case.upload(spx)
    for orders in case.some(rng, product(ORDERS, ORDERS), 2):
        check_sddmm(spx, rng, case, resident, *orders, rng.choice(widths_for(case)))


@pytest.mark.parametrize("name", VALUE_TYPES)
@pytest.mark.parametrize("order", ORDERS)
def test_wide_dense_factors(spx, rng, name, order):
    """Enough products that a strided or unaligned factor is worth copying first."""
    case = interned_case("even_rows", name, "csr")
    resident = case.upload(spx)
    check_spmm(spx, rng, case, resident, True, order, 67)
    check_spmm(spx, rng, case, resident, False, order, 130)
    check_sddmm(spx, rng, case, resident, order, order, 35)


def repeated_rows(rng):
    """Runs of rows with the same columns, as from a mesh with several unknowns at each node. A GPU bundles them.

    Some runs are empty, some take many lanes, and some end in a row that differs in its last column.
    """
    lengths = [*rng.integers(0, 60, 150), 0, 127, 128, 129, 700, 9]
    repeats = [*rng.integers(2, 12, 150), 5, 3, 3, 3, 6, 200]
    (_, width), nodes, cols = with_lengths(rng, lengths, 800)
    rows = [np.sort(cols[nodes == node]) for node in np.repeat(np.arange(len(lengths)), repeats)]
    rows = rows[: len(rows) // 4 * 4 - 1]
    for row in rows[::11]:
        row[-1:] = width
    return (len(rows), width + 1), np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows)


def spaced_diagonals(rng):
    """Neighbouring rows have neighbouring columns, but none in common. One is cut into parts."""
    shape, rows, cols = banded(1201, range(-200, 200, 8))
    keep = rng.random(len(rows)) < rows / 600
    return shape, np.concatenate([rows[keep], np.full(1201, 77)]), np.concatenate([cols[keep], np.arange(1201)])


@pytest.mark.parametrize("name", VALUE_TYPES)
@pytest.mark.parametrize("pattern", [repeated_rows, spaced_diagonals])
def test_every_shape_of_lanes(spx, rng, pattern, name, backend):
    """Widths for one and two words a lane, with lanes to spare and without, and for several panels."""
    if backend == "cpu":
        pytest.skip("the CPU has no lanes")
    (shape, rows, cols), dtype = pattern(rng), TYPES[name]
    a = Csr.from_entries(shape, rows, cols, random_values(rng, len(rows), dtype))
    resident = spx.put(a)
    for width in (1, 3, *(words * 16 // dtype.itemsize for words in (2, 5, 8, 13, 25, 33))):
        u, b, old = (random_values(rng, (length, width), dtype) for length in (*shape, shape[0]))
        b[::97] = np.nan
        c, s = sparse_times_dense(a, b), sampled_product(a, u, b.T)
        spx.check(c, "spmm", resident, b, out=spx.put(garbage(old.shape, dtype)))
        spx.check(blended(c, -1.5, 0.75, old), "spmm", resident, b, out=spx.put(old), alpha=-1.5, beta=0.75)
        spx.check(blended(s, 2, 0.5, a.values), "sddmm", resident, u, b, trans_b="transpose", alpha=2, beta=0.5)


def test_the_longest_segments(spx, rng, backend):
    """This mean row makes them as long as they get, and rows that just fit one tile double that."""
    if backend == "cpu":
        pytest.skip("the CPU has no segments")
    shape, rows, cols = with_lengths(rng, [32_512, 32_700, *[712] * 5900], 40_000)
    a = Csr.from_entries(shape, rows, cols, random_values(rng, len(rows), TYPES["f64"]))
    resident, (u, b) = spx.put(a), (random_values(rng, (length, 4), TYPES["f64"]) for length in shape)
    spx.check(sparse_times_dense(a, b), "spmm", resident, b)
    spx.check(sampled_product(a, u, b.T), "sddmm", resident, u, b, trans_b="transpose")


@pytest.mark.parametrize(
    ("name", "width"), [("f32", 32), ("f32", 100), ("f64", 17), ("f64", 130), ("c128", 32), ("bf16", 64), ("f16", 256)]
)
def test_long_even_rows(spx, rng, backend, name, width):
    """A GPU takes them in one wave, which a few short rows do not upset."""
    if backend == "cpu":
        pytest.skip("the CPU has no waves")
    shape, rows, cols = with_lengths(rng, [0, 3, 90, *rng.integers(190, 230, 4000), 1], 5000)
    a = Csr.from_entries(shape, rows, cols, random_values(rng, len(rows), TYPES[name]))
    resident, (u, b) = spx.put(a), (random_values(rng, (length, width), TYPES[name]) for length in shape)
    spx.check(sparse_times_dense(a, b), "spmm", resident, b)
    spx.check(sampled_product(a, u, b.T), "sddmm", resident, u, b, trans_b="transpose")


def test_split_rows_of_a_wide_product(spx, rng):
    """Their partial sums would outgrow the operands, so the columns take turns."""
    a = Csr.from_entries(*with_lengths(rng, [600] * 200, 700), random_values(rng, 600 * 200, TYPES["f32"]))
    b = random_values(rng, (11, 700, 260), TYPES["f32"])
    spx.check(batch_of([sparse_times_dense(a, x) for x in b], "row"), "spmm", a, b)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_half_types_are_summed_in_single_precision(spx, name):
    n, dtype = 4096, TYPES[name]
    ones, total = np.ones((n, 1), dtype), np.full((1, 1), n, dtype)
    row, one = Csr((1, n), np.array([0, n]), np.arange(n), ones[:, 0]), Csr((1, 1), np.arange(2), np.arange(1), ones[0])
    spx.check(total[0], "spmv", row, ones[:, 0])
    spx.check(total, "spmm", row, ones)
    spx.check(one.with_values(total[0]), "spgemm", row, row, trans_b="transpose")
    spx.check(one.with_values(total[0]), "sddmm", one, ones.T, ones)


def test_the_bound_shows_one_lost_term(spx, rng):
    n = 20_000
    a = Csr((1, n), np.array([0, n]), np.arange(n), random_values(rng, n, TYPES["f32"]))
    x = random_values(rng, n, TYPES["f32"])
    least = np.argmin(abs(widen(a.values) * x))
    with pytest.raises(AssertionError, match="1 of 1 are wrong"):
        spx.check(sparse_times_dense(a, x), "spmv", a.where(a.cols != least), x)
