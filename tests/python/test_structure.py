"""The ops that move, keep or drop elements. Their results are exact."""

from itertools import product

import numpy as np
import pytest
from arrays import ORDERS, REAL_TYPES, TYPES, VALUE_TYPES, Csr, Dense, widen
from compare import assert_result, garbage
from products import after
from scipy import sparse
from structures import FORMATS, SPECIALS, Case, dense_arrays, over_cases, random_values
from wire import Failure

MOST_DENSE_ELEMENTS = 3_100_000
INDEX_TYPES = (np.int32, np.int64)
OTHER_ORDER = {"row": "col", "col": "row"}

any_type = pytest.mark.parametrize("name", TYPES)


def densifiable(a: Csr) -> Csr:
    """All of a, or a corner that keeps its longest lines whole."""
    short = MOST_DENSE_ELEMENTS // max(*a.shape, 1) // a.values.itemsize * 2
    return a.moved(lambda m: m[:short] if a.shape[0] <= a.shape[1] else m[:, :short])


@over_cases()
def test_sparse_transpose(spx, case):
    resident = case.upload(spx)
    spx.check(after("transpose", case.matrix), "transpose", resident)
    spx.check(after("conj_transpose", case.matrix), "transpose", resident, conjugate=True)
    spx.check(case.matrix, "transpose", spx.make("transpose", resident))


def check_reordered(spx, rng, shape: tuple[int, int], rows: np.ndarray, cols: np.ndarray) -> None:
    a = Csr.from_entries(shape, rows, cols, random_values(rng, len(rows), TYPES["f32"]))
    spx.check(a.transposed, "transpose", spx.put(a))


@pytest.mark.parametrize("n, count", [(1, 1), (40, 25), (3000, 20_000), (50_000, 200_000)])
def test_transpose_of_symmetric_and_nearly_symmetric_patterns(spx, rng, n, count):
    i, j = (rng.random((2, count)) ** 3 * n * 0.9).astype(int)
    rows, cols = np.append(i, j), np.append(j, i)
    check_reordered(spx, rng, (n, n), rows, cols)
    for lone_row, lone_col in (0, n - 1), (n - 1, 0):
        check_reordered(spx, rng, (n, n), np.append(rows, lone_row), np.append(cols, lone_col))
    check_reordered(spx, rng, (n, n), rows, cols)


def test_transpose_where_row_column_and_position_need_over_64_bits(spx, rng):
    shape, count = (2**22 + 1, 2**21 + 1), 2**19 + 1000
    rows = np.append(rng.integers(0, shape[0], count - 1), shape[0] - 1)
    check_reordered(spx, rng, shape, rows, rng.integers(0, shape[1], count))


@pytest.mark.parametrize("name", VALUE_TYPES)
def test_long_runs_of_duplicates_are_summed_in_order(spx, rng, name):
    lengths = np.concatenate([np.arange(1, 200), [1, 20_000, 1, 257]])
    places = rng.permutation(np.repeat(np.arange(len(lengths)), lengths))
    entries = places // 20, places % 20, random_values(rng, len(places), TYPES[name])
    spx.check(Csr.from_entries((11, 20), *entries), "assemble", *entries, shape=(11, 20), format="coo")


@any_type
def test_dense_layouts(spx, rng, name):
    for a in dense_arrays(rng, name):
        resident, memory = spx.put(a), a.memory()
        for shape, order in ((memory.size,), "row"), (a.shape[::-1], OTHER_ORDER[a.order]):
            spx.check(Dense.from_memory(memory, shape, order), "reshape", resident, shape=shape, order=order)
        if len(a.shape) < 2:
            continue
        for trans in "transpose", "conj_transpose":
            wanted = Dense(after(trans, a.values), OTHER_ORDER[a.order])
            spx.check(wanted, "transpose", resident, conjugate=trans != "transpose")
        for order in ORDERS:
            spx.check(Dense(a.values, order), "to_dense", resident, order=order)


def is_kept(values: np.ndarray, threshold: float) -> np.ndarray:
    return np.isnan(widen(values)) | (abs(widen(values)) > threshold)


@over_cases()
def test_to_dense_and_back(spx, rng, case):
    a = densifiable(case.matrix)
    resident, elements = case.upload(spx, a), a.dense()
    for order, threshold in zip(ORDERS, rng.permutation([0.0, 1.0]), strict=True):
        spx.check(Dense(elements, order), "to_dense", resident, order=order)
        spx.check(a.where(is_kept(a.values, threshold)), "to_sparse", Dense(elements, order), threshold=threshold)


@pytest.mark.parametrize("name", VALUE_TYPES)
def test_to_sparse_of_every_fullness(spx, rng, name):
    """A GPU sets aside up to a quarter of every 2,048 elements, and reads a fuller tile again."""
    counts = [0, 1, 7, 8, 9, 300, 504, 511, 512, 513, 2047, 2048, 100]
    places = np.concatenate([2048 * n + rng.choice(2048, count, replace=False) for n, count in enumerate(counts)])
    a = Csr.from_entries((27, 1000), *np.divmod(places, 1000), np.ones(len(places), TYPES[name]))
    a = a.with_values((1 + rng.integers(0, 100, a.nnz)).astype(TYPES[name]))
    spx.check(a, "to_sparse", Dense(a.dense(), ORDERS[0]))


@over_cases()
def test_prune(spx, case):
    a, resident = case.matrix, case.upload(spx)
    for threshold in 0, 1, np.inf:
        spx.check(a.where(is_kept(a.values, threshold)), "prune", resident, threshold=threshold)


def ranking(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keys for a stable lexsort that puts NaN first, then the largest."""
    x = widen(values)
    return -np.where(np.isnan(x), 0, x), ~np.isnan(x)


def with_ties(values: np.ndarray) -> np.ndarray:
    return (np.round(widen(values) * 2) / 2).astype(values.dtype)


@over_cases(REAL_TYPES, medium_types=3)
def test_sparse_topk(spx, rng, case):
    for a in case.some(rng, [case.matrix, case.matrix.with_values(with_ties(case.matrix.values))], 1):
        resident, rank = case.upload(spx, a), np.empty(a.nnz, int)
        rank[np.lexsort((*ranking(a.values), a.rows))] = np.arange(a.nnz) - a.offsets[a.rows]
        for k in 0, 1, 5, 40, 1500, 2**40:
            spx.check(a.where(rank < k), "topk", None, resident, k=k)


@pytest.mark.parametrize("name", REAL_TYPES)
def test_dense_topk(spx, rng, name):
    for a in dense_arrays(rng, name):
        if len(a.shape) not in (1, 2):
            continue
        a = a.with_values(with_ties(a.values)) if rng.random() < 0.5 else a
        resident, best, length = spx.put(a), np.lexsort(ranking(a.values)), a.shape[-1]
        for k in sorted({0, min(1, length), min(33, length), length // 2, length}):
            columns = spx.put(garbage(best[..., :k].shape, TYPES["i64"]))
            wanted = np.take_along_axis(a.values, best[..., :k], -1)
            spx.check(wanted, "topk", columns, resident, k=k)
            assert_result(spx.get(columns), best[..., :k], f"the indices of topk {a.meta}, k = {k}")
        spx.check(wanted, "topk", None, resident, k=length)


@pytest.mark.parametrize("name", REAL_TYPES)
@pytest.mark.parametrize("shape", [(300_007,), (3, 70_001)], ids=str)
def test_topk_of_a_few_long_rows(spx, rng, name, shape):
    distinct = random_values(rng, shape, TYPES[name])
    for values in distinct, with_ties(distinct):
        resident, best = spx.put(values), np.lexsort(ranking(values))
        for k in 1, 10, 500:
            columns = spx.put(garbage(best[..., :k].shape, TYPES["i64"]))
            spx.check(np.take_along_axis(values, best[..., :k], -1), "topk", columns, resident, k=k)
            assert_result(spx.get(columns), best[..., :k], f"the indices of topk, k = {k}")


@over_cases()
def test_triangles(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    for k in [0, *case.some(rng, [-(2**63), -40, -1, 1, 130, 2**63 - 1], 2)]:
        spx.check(a.where(a.cols - a.rows <= k), "tril", resident, k=k)
        spx.check(a.where(a.cols - a.rows >= k), "triu", resident, k=k)


@over_cases()
def test_split_lu(spx, rng, case):
    n = max(case.matrix.shape)
    a, diagonal = Csr.from_entries((n, n), case.matrix.rows, case.matrix.cols, case.matrix.values), np.arange(n)
    resident, upper = case.upload(spx, a), spx.new()
    for _ in range(2):
        below = a.where(a.cols < a.rows)
        entries = map(np.append, (below.rows, below.cols, below.values), (diagonal, diagonal, np.ones(n, case.dtype)))
        spx.check(Csr.from_entries((n, n), *entries), "split_lu", upper, resident)
        assert_result(spx.get(upper), a.where(a.cols >= a.rows), "U")
        a = a.with_values(case.random(rng, a.nnz))
        spx.make("set_values", resident, a.values, out=resident, csr_order=True)


@over_cases()
def test_diagonal(spx, case):
    a, resident, diagonal = case.matrix, case.upload(spx), np.arange(min(case.matrix.shape))
    keys = diagonal << 32 | diagonal
    spx.check(a.at(keys), "diagonal", resident)
    spx.check(a.positions(keys), "diagonal_positions", resident)
    spx.check(a.transposed.positions(keys), "diagonal_positions", resident, format="csc")
    for k in 1, -2, a.shape[1] - 1, 1 - a.shape[0], a.shape[1], -a.shape[0]:
        rows = np.arange(max(-k, 0), min(a.shape[0], a.shape[1] - k))
        spx.check(a.at(rows << 32 | rows + k), "diagonal", resident, k=k)


def selections(rng, n: int) -> list[np.ndarray | None]:
    """All, none, rising, a range, permuted, and with repeats."""
    rising, repeats = np.flatnonzero(rng.random(n) < 0.6), rng.integers(0, max(n, 1), n + n // 3)
    lists = np.arange(0), rising, np.arange(n // 4, n // 2), rng.permutation(n), repeats
    return [None, *(indices.astype(INDEX_TYPES[rng.integers(2)]) for indices in lists)]


@over_cases()
def test_select(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    all_rows, all_cols = selections(rng, a.shape[0]), selections(rng, a.shape[1])
    for rows, column_choice in zip(all_rows, rng.permutation(len(all_cols)), strict=True):
        cols = all_cols[column_choice]
        take_rows, take_cols = (slice(None) if indices is None else indices for indices in (rows, cols))
        spx.check(a.moved(lambda m, i=take_rows, j=take_cols: m[i][:, j]), "select", resident, rows, cols)


@over_cases()
def test_pick(spx, rng, case):
    a = case.matrix
    stored, count = rng.permutation(a.nnz), 100 if min(a.shape) else 0
    rows, cols = (
        np.append(own[stored], rng.integers(0, max(n, 1), count)).astype(np.int64)
        for own, n in zip((a.rows, a.cols), a.shape, strict=True)
    )
    spx.check(a.at(rows << 32 | cols), "pick", case.upload(spx), rows.astype(np.int32), cols)


@over_cases()
def test_stack(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    for axis, join, part in ("row", sparse.vstack, np.s_[1::2]), ("col", sparse.hstack, np.s_[:, 1::2]):
        b = Case(case.name, case.type, str(rng.choice(FORMATS))).upload(spx, a.moved(lambda m, part=part: m[part]))
        spx.check(a.moved(lambda m, join=join, part=part: join([m, m[part]])), "stack", resident, b, axis=axis)
        spx.check(a.moved(lambda m, join=join: join([m, m])), "stack", resident, resident, axis=axis)


@any_type
def test_gather_and_scatter(spx, rng, name):
    for x in dense_arrays(rng, name):
        for indices in selections(rng, x.shape[0])[1:] if len(x.shape) in (1, 2) else []:
            spx.check(x.with_values(x.values[indices]), "gather", x, indices)
            part = x.with_values(random_values(rng, (len(indices), *x.shape[1:]), TYPES[name]))
            targets, from_end = np.unique(indices[::-1], return_index=True)
            wanted = x.values.copy()
            wanted[targets] = part.values[::-1][from_end]
            spx.check(x.with_values(wanted), "scatter", part, indices, out=spx.put(x))


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_a_bad_index_is_refused_with_its_position(spx, rng, index_type):
    n = 50_000
    x = random_values(rng, n, TYPES["f32"], SPECIALS["zeros"])
    a = spx.put(Csr((n, n), np.arange(n + 1), np.arange(n), x))
    for bad, op in product([-1, n, np.iinfo(index_type).min, np.iinfo(index_type).max], range(4)):
        indices = rng.permutation(n).astype(index_type)
        indices[[41_234, 49_000]] = bad
        request = [
            ("gather", x, indices),
            ("scatter", x, indices),
            ("select", a, indices),
            ("select", a, None, indices),
        ]
        spx.wait()
        spx.make(*request[op], out=spx.put(x) if op == 1 else None)
        with pytest.raises(Failure, match=rf"^index: .*\[41234\] is {bad}\b"):
            spx.wait()
    spx.check(x[:9], "gather", x, np.arange(9))
