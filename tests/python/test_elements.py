"""The ops that work on values one by one, or sum them up, against NumPy."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from arrays import ORDERS, TYPES, VALUE_TYPES, Csr, Dense, real_type, widen
from compare import Near, garbage
from products import FACTORS, blended, conjugated, factors
from structures import FORMATS, Case, dense_arrays, over_cases, random_values, scattered
from wire import Failure

ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
REDUCTIONS = ("sum", "count", "max", "min", "norm1", "norm2", "norm_inf", "count_nonzero")

every_type = pytest.mark.parametrize("name", VALUE_TYPES)


def rounded(model, exact: np.ndarray, dtype: np.dtype, condition=1) -> Near:
    return Near(model.with_values(np.asarray(exact)), dtype, abs(exact) * condition)


def arithmetic(op: str, model, a: np.ndarray, b: np.ndarray) -> Near:
    return rounded(model, ARITHMETIC[op](widen(a), widen(b)), a.dtype)


@over_cases(medium_types=3)
def test_sparse_arithmetic(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    half, (_, rows, cols) = a.where(rng.random(a.nnz) < 0.5), scattered(rng, *a.shape, a.nnz // 2)
    rows, cols = np.append(rows, half.rows), np.append(cols, half.cols)
    overlapping = Csr.from_entries(a.shape, rows, cols, case.random(rng, len(rows)))
    others = [overlapping, a.with_values(case.random(rng, a.nnz)), a.where(np.zeros(a.nnz, bool))]
    for b in [*others[: 3 if case.is_small else 1], a]:
        other = resident if b is a else Case(case.name, case.type, str(rng.choice(FORMATS))).upload(spx, b)
        union, intersection = Csr.from_scipy(a.ones() + b.ones()), Csr.from_scipy(a.ones() * b.ones())
        for op in case.some(rng, ARITHMETIC, 4 if b is overlapping else 1):
            pattern = union if op in ("add", "sub") else intersection
            spx.check(arithmetic(op, pattern, a.at(pattern.keys), b.at(pattern.keys)), op, resident, other)
    divisor = Dense(random_values(rng, (), case.dtype))
    spx.check(arithmetic("div", a, a.values, divisor.values), "div", resident, divisor)


def giver_of_order(a: Dense, b: Dense) -> Dense:
    full = [x for x in (a, b) if len(x.shape) > 1 and 1 not in x.shape[-2:]]
    return full[0] if full else a if len(a.shape) >= len(b.shape) else b


@every_type
@pytest.mark.parametrize("op", ARITHMETIC)
def test_dense_arithmetic(spx, rng, name, op):
    for a in dense_arrays(rng, name):
        shapes = {a.shape, a.shape[1:], (), *(a.shape[:i] + (1,) + a.shape[i + 1 :] for i in range(len(a.shape)))}
        resident = spx.put(a)
        for shape in sorted(shapes):
            b = Dense(random_values(rng, shape, TYPES[name], (0.0,)), str(rng.choice(ORDERS[: max(len(shape), 1)])))
            spx.check(arithmetic(op, a, a.values, b.values), op, resident, b)
            spx.check(arithmetic(op, giver_of_order(b, a), b.values, a.values), op, b, resident)
        spx.check(arithmetic(op, a, a.values, a.values), op, resident, resident, out=resident)
    column, row = (random_values(rng, shape, TYPES[name]) for shape in [(2, 19, 1), (23,)])
    spx.check(arithmetic(op, Dense(column), column, row), op, column, row)


def mappings(a):
    """The options of each function, and its result."""
    x, dtype = widen(a.values), a.values.dtype
    yield {"function": "abs"}, rounded(a, abs(x), real_type(dtype))
    yield {"function": "conj"}, a.with_values(np.asarray(conjugated(a.values)))
    yield {"function": "sqrt"}, rounded(a, np.sqrt(x), dtype)
    for function in ["eq", "ne"] if dtype.kind == "c" else COMPARISONS:
        p = float(x.flat[0].real) if x.size and function != "ne" else 0
        yield {"function": function, "p": p}, a.with_values(np.asarray(COMPARISONS[function](x, p)).astype(dtype))
    if dtype.kind != "c":
        yield {"function": "clip", "p": -0.75, "q": 1}, a.with_values(np.asarray(np.clip(x, -0.75, 1)).astype(dtype))
    # Libraries differ on these at complex zeros and infinities.
    if dtype.kind != "c" or (np.isfinite(x) & (x != 0)).all():
        yield {"function": "log1p"}, rounded(a, np.log1p(x), dtype)
        yield {"function": "expm1"}, rounded(a, np.expm1(x), dtype)
        for p in (0, 2, 3, -1, 1.5):
            yield {"function": "power", "p": p}, rounded(a, np.power(x, p), dtype, condition=1 + abs(p))


@over_cases(medium_types=1)
def test_sparse_map(spx, case):
    resident = case.upload(spx)
    for options, wanted in mappings(case.matrix):
        spx.check(wanted, "map", resident, **options)


@every_type
def test_dense_map(spx, rng, name):
    for a in dense_arrays(rng, name):
        resident = spx.put(a)
        for options, wanted in mappings(a):
            spx.check(wanted, "map", resident, **options)


def check_scale(spx, rng, a, resident, rows: np.ndarray, cols: np.ndarray) -> None:
    """`rows` and `cols` are each value's."""
    dtype = a.values.dtype
    for given in product([False, True], repeat=2):
        alpha, _, options = factors(spx, rng.choice(FACTORS), dtype)
        options.pop("beta", None)
        vectors = [random_values(rng, n, dtype) if wanted else None for n, wanted in zip(a.shape, given, strict=True)]
        exact = alpha * widen(a.values)
        for vector, index in zip(vectors, (rows, cols), strict=True):
            exact = exact if vector is None else exact * widen(vector)[index]
        spx.check(rounded(a, exact, dtype), "scale", resident, *vectors, **options)


@over_cases()
def test_sparse_scale(spx, rng, case):
    check_scale(spx, rng, case.matrix, case.upload(spx), case.matrix.rows, case.matrix.cols)


@every_type
def test_dense_scale(spx, rng, name):
    for a in dense_arrays(rng, name):
        spx.check(rounded(a, 3 * widen(a.values), TYPES[name]), "scale", a, alpha=3)
        if len(a.shape) == 2:
            check_scale(spx, rng, a, spx.put(a), *np.indices(a.shape))


def converted(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Rounded once; ml_dtypes reaches bf16 through f32."""
    if dtype != TYPES["bf16"]:
        return x.astype(dtype)
    fraction, exponent = np.frexp(x.astype(np.longdouble if x.dtype.kind == "i" else float))
    return np.asarray(np.ldexp(np.rint(fraction * 256), exponent - 8)).astype(float).astype(dtype)


def check_casts(spx, a, resident) -> None:
    source = a.values.dtype
    for name, target in TYPES.items():
        if target.kind == "i" and (source.kind != "i" or source > target) or source.kind == "c" != target.kind:
            with pytest.raises(Failure, match="^type: cast"):
                spx.call("cast", spx.new(), resident, dtype=name)
        else:
            spx.check(a.with_values(converted(a.values, target)), "cast", resident, dtype=name)
    spx.check(a, "copy", resident)


@over_cases(medium_types=1)
def test_sparse_cast_and_copy(spx, case):
    check_casts(spx, case.matrix, case.upload(spx))


@pytest.mark.parametrize("name", TYPES)
def test_dense_cast_and_copy(spx, rng, name):
    for a in dense_arrays(rng, name):
        check_casts(spx, a, spx.put(a))


def reduced(how: str, values: np.ndarray, lines: np.ndarray, count: int, length: int, shape: tuple, is_sparse: bool):
    """Of `count` lines of `length` elements, of which `values` are stored."""
    x, dtype, terms = widen(values), values.dtype, np.bincount(lines, minlength=count)

    def fold(function, start, parts):
        out = np.zeros(count, parts.dtype) + start
        function.at(out, lines, parts)
        return out.reshape(shape)

    if how in ("count", "count_nonzero"):
        return terms.reshape(shape) if is_sparse and how == "count" else fold(np.add, 0, (x != 0).astype(np.int64))
    if how in ("max", "min"):
        function, start = (np.maximum, -np.inf) if how == "max" else (np.minimum, np.inf)
        return Near(Dense(fold(function, np.where(terms < length, 0, start), x)), dtype, 0)
    if how == "sum":
        return Near(Dense(fold(np.add, 0, x)), dtype, fold(np.add, 0, abs(x)), terms.reshape(shape))
    power = 2 if how == "norm2" else 1
    norm = np.asarray(fold(np.maximum if how == "norm_inf" else np.add, 0, abs(x) ** power) ** (1 / power))
    return Near(Dense(norm), real_type(dtype), norm, 1 if how == "norm_inf" else terms.reshape(shape))


def check_reductions(spx, a, resident, axes: dict[str, np.ndarray]) -> None:
    """`axes` gives each value's line."""
    for (axis, lines), how in product(axes.items(), REDUCTIONS):
        shape = () if axis == "all" else (a.shape[axis == "col"],)
        count, size = int(np.prod(shape)), int(np.prod(a.shape))
        if how in ("max", "min") and (a.values.dtype.kind == "c" or count and not size):
            with pytest.raises(Failure, match="no order|no extremes"):
                spx.call("reduce", spx.new(), resident, reduction=how, axis=axis)
            continue
        wanted = reduced(how, a.values.ravel(), lines.ravel(), count, size // max(count, 1), shape, isinstance(a, Csr))
        spx.check(wanted, "reduce", resident, reduction=how, axis=axis)


@over_cases(medium_types=3)
def test_sparse_reduce(spx, case):
    a = case.matrix
    check_reductions(spx, a, case.upload(spx), {"all": np.zeros(a.nnz, int), "row": a.rows, "col": a.cols})


@every_type
def test_dense_reduce(spx, rng, name):
    for a in dense_arrays(rng, name):
        axes = dict(zip(ORDERS, np.indices(a.shape), strict=True)) if len(a.shape) == 2 else {}
        check_reductions(spx, a, spx.put(a), {"all": np.zeros(a.shape, int), **axes})


def test_a_magnitude_survives_squares_out_of_range(spx):
    for unusual, magnitude in [(2.0**600 * (3 + 4j), 2.0**600 * 5), (2.0**-600 * (3 + 4j), 2.0**-600 * 5)]:
        x, wanted = np.full(300, 5 + 12j), np.full(300, 13.0)
        x[200], wanted[200] = unusual, magnitude
        spx.check(Near(Dense(wanted), wanted.dtype, wanted), "map", x, function="abs")


@every_type
def test_a_norm_survives_squares_out_of_range(spx, name):
    dtype, limits = TYPES[name], ml_dtypes.finfo(TYPES[name])
    for unit in 2.0 ** (limits.maxexp - 4), 2.0**limits.minexp:
        wanted = Near(Dense(np.array(5 * unit)), real_type(dtype), 5 * unit)
        spx.check(wanted, "reduce", np.array([3 * unit, 0, -4 * unit], dtype), reduction="norm2")


@every_type
def test_axpby(spx, rng, name):
    for x, kind in product(dense_arrays(rng, name), FACTORS):
        dtype = TYPES[name]
        alpha, beta, options = factors(spx, kind, dtype)
        y = x.with_values(random_values(rng, x.shape, dtype)) if beta else garbage(x.shape, dtype, x.order)
        wanted = blended(rounded(x, widen(x.values), dtype), alpha, beta, y.values)
        spx.check(wanted, "axpby", x, out=spx.put(y), **options)


@every_type
def test_dot(spx, rng, name):
    for x in [*dense_arrays(rng, name), Dense(random_values(rng, 1_100_003, TYPES[name]))]:
        y = x.with_values(random_values(rng, x.shape, TYPES[name]))
        terms = widen(x.values).conj() * widen(y.values)
        spx.check(Near(Dense(np.asarray(terms.sum())), TYPES[name], abs(terms).sum(), terms.size), "dot", x, y)


@pytest.mark.parametrize("name", TYPES)
def test_fill(spx, rng, name):
    dtype = TYPES[name]
    alpha = {"c": 0.1 - 3j, "i": -(2**31)}.get(dtype.kind, 0.1)
    for x in dense_arrays(rng, name):
        wanted = x.with_values(np.full(x.shape, alpha, dtype))
        spx.check(wanted, "fill", alpha=alpha, **x.meta)
        spx.check(wanted, "fill", alpha=spx.put(np.array(alpha, dtype)), **x.meta)


@every_type
def test_slice_and_paste(spx, rng, name):
    whole, ranges = random_values(rng, (5, 7), TYPES[name]), {"start": [4, 1], "shape": [3, 2], "step": [-2, 3]}
    part, y = random_values(rng, (3, 2), TYPES[name]), spx.put(whole)
    spx.check(whole[4::-2, 1::3], "slice", y, **ranges)
    for inputs, options, value in (([part], {}, part), ([], {"alpha": 2.5}, 2.5)):
        whole[4::-2, 1::3] = value
        spx.check(whole, "paste", *inputs, out=y, **ranges, **options)
    with pytest.raises(Failure, match="not both"):
        spx.check(whole, "paste", part, out=y, alpha=2.5, **ranges)


def test_keep_leaves_the_array_of_a_failed_write(spx):
    y, outside = spx.put(np.arange(3.0)), np.array([3], np.int32)
    for keep in (True, False):
        spx.make("scatter", np.ones(1), outside, out=y, keep=keep)
        with pytest.raises(Failure, match="indices"):
            spx.wait()
        if keep:
            spx.check(np.arange(3.0), "copy", y)
    with pytest.raises(Failure, match="indices"):
        spx.get(y)
