"""The same request gives the same bits, on inputs large and skewed enough to show a race."""

from functools import cache
from typing import Any

import numpy as np
import pytest
from arrays import TYPES, Csr, Dense
from company import check_among_others, check_with_new_values
from compare import assert_result
from products import sparse_times_dense
from structures import banded, over_cases, power_law, random_values, scattered, seeded

REPEATS = 50
N = 20_000
SQUARE = {"shape": (N, N)}

# An op, its inputs and its options. "A" is assembled anew each time, so that its plans are rebuilt too.
REQUESTS: dict[str, tuple[str, list[str | None], dict[str, Any]]] = {
    "spmv": ("spmv", ["A", "x"], {}),
    "spmv_transposed": ("spmv", ["A", "x"], {"trans_a": "conj_transpose"}),
    "spmv_vendor": ("spmv", ["A", "x"], {"vendor": True}),
    "spmv_vendor_transposed": ("spmv", ["A", "x"], {"vendor": True, "trans_a": "transpose"}),
    "spmv_batch": ("spmv", ["A", "batch"], {}),
    "spmm": ("spmm", ["A", "tall"], {}),
    "spmm_dense_first": ("spmm", ["batch", "A"], {}),
    "spgemm": ("spgemm", ["A", "narrow"], {}),
    "spgemm_structure": ("spgemm", ["A", "narrow", "narrow"], {}),
    "sddmm": ("sddmm", ["A", "tall", "tall"], {"trans_b": "transpose"}),
    **{op: (op, ["A", "B"], {}) for op in ("add", "sub", "mul", "div")},
    "map": ("map", ["A"], {"function": "expm1"}),
    "scale": ("scale", ["A", "x", "x"], {}),
    "cast": ("cast", ["A"], {"dtype": "c64"}),
    **{f"sum_{axis}": ("reduce", ["A"], {"axis": axis}) for axis in ("all", "row", "col")},
    **{f"dense_norm_{x}": ("reduce", ["tall"], {"axis": x, "reduction": "norm2"}) for x in ("all", "row", "col")},
    **{op: (op, ["A"], {}) for op in ("copy", "transpose", "tril", "triu", "diagonal", "diagonal_positions")},
    "split_lu": ("split_lu", ["second_output", "A"], {}),
    "to_dense": ("to_dense", ["narrow"], {"order": "col"}),
    "to_sparse": ("to_sparse", ["tall"], {"threshold": 1}),
    "prune": ("prune", ["A"], {"threshold": 1}),
    "topk": ("topk", [None, "A"], {"k": 20}),
    "dense_topk": ("topk", [None, "batch"], {"k": 300}),
    "select": ("select", ["A", "picks", "picks"], {}),
    "pick": ("pick", ["A", "rows", "cols"], {}),
    "stack": ("stack", ["A", "narrow"], {"axis": "col"}),
    "axpby": ("axpby", ["values"], {"alpha": 0.3}),
    "dot": ("dot", ["values", "values"], {}),
    "gather": ("gather", ["x", "rows"], {}),
    "scatter": ("scatter", ["values", "rows"], {}),
    "assemble": ("assemble", ["rows", "cols", "values"], {"format": "coo", **SQUARE}),
    "set_values": ("set_values", ["with_duplicates", "values"], {}),
}


@cache
def operands() -> dict[str, Any]:
    """In single precision, where any change in the order of a sum shows."""
    rng = seeded("repeats")

    def random(*shape: int) -> np.ndarray:
        return random_values(rng, shape, TYPES["f32"])

    (_, rows, cols), count = power_law(rng, N, 120_000), 120_000
    return {
        "A": Csr.from_entries((N, N), rows, cols, random(count)),
        "B": Csr.from_entries((N, N), np.roll(rows, 1), cols, random(count)),
        "narrow": Csr.from_entries(*scattered(rng, N, 30, N), random(N)),
        **{"x": random(N), "batch": random(3, N), "tall": random(N, 12), "values": random(count)},
        **{"rows": rows, "cols": cols, "picks": rng.integers(0, N, N)},
    }


def bits(result: Csr | Dense) -> list[bytes]:
    arrays = (result.offsets, result.cols, result.values) if isinstance(result, Csr) else (result.values,)
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize("name", REQUESTS)
def test_fifty_repeats_give_identical_bits(spx, name):
    (op, inputs, options), host = REQUESTS[name], operands()
    resident = {key: spx.put(host[key]) for key in {*inputs, "x", "rows", "cols", "values"} if key in host}
    resident |= {"A": spx.new(), "second_output": spx.new(), None: None}
    resident["with_duplicates"] = spx.make(
        "assemble", *map(resident.get, ["rows", "cols", "values"]), format="coo", **SQUARE
    )
    arrays, first = [spx.put(x) for x in (host["A"].offsets, host["A"].cols, host["A"].values)], None
    for repeat in range(REPEATS):
        if repeat % 5 == 0:
            spx.make("assemble", *arrays, out=resident["A"], **SQUARE)
        out = spx.make("copy", resident["x"]) if op == "scatter" else None
        out = spx.make(op, *map(resident.get, inputs), out=out, **options)
        result = bits(spx.get(out))
        first = first or result
        is_same = result == first
        assert is_same, f"repeat {repeat} differs from the first"
        spx.send("release", out)


@over_cases(medium_types=3)
def test_new_values_change_no_bits(spx, rng, case):
    check_with_new_values(spx, case.matrix, case.random(rng, case.matrix.shape[1]))


@pytest.mark.parametrize("width", [(), (3,), (8,), (32,), (130,)], ids=str)
@pytest.mark.parametrize("name", ["f32", "c128"])
def test_a_chain_gives_the_bits_of_one_step_at_a_time(spx, rng, name, width):
    """Sent together, steps share launches. Each reads what the last wrote, and writes what the last read."""
    n, dtype, op, steps = 3000, TYPES[name], "spmm" if width else "spmv", 120
    patterns = [power_law(rng, n, 40_000), banded(n, range(-6, 7)), scattered(rng, n, n, 4000)]
    matrices = [spx.put(Csr.from_entries(*p, random_values(rng, len(p[1]), dtype))) for p in patterns]
    start, results = random_values(rng, (n, *width), dtype), []
    for waits in (True, False, False):
        x, y = spx.put(start), spx.put(start)
        spx.wait()
        for step in range(steps):
            x, y = spx.make(op, matrices[step // 7 % 3], x, out=y, alpha=0.02, beta=1), x
            if waits:
                spx.wait()
        results.append(spx.get(x))
    assert np.isfinite(results[0].values).all()
    is_same = bits(results[0]) == bits(results[1]) == bits(results[2])
    assert is_same


@pytest.mark.parametrize("name", ["f32", "c128", "f16"])
def test_grouping_and_fusion_change_no_bits(spx, daemon, rng, name):
    """Many connections at once, on a matrix large enough for their vectors to share a pass."""
    n, count, dtype = 80_000, 700_000, TYPES[name]
    a = Csr.from_entries(*power_law(rng, n, count), random_values(rng, count, dtype))
    vectors, resident = random_values(rng, (11, n), dtype), spx.put(a)
    alone = [spx.get(spx.make("spmv", resident, x)) for x in vectors]
    assert_result(alone[0], sparse_times_dense(a, vectors[0]), "alone")
    check_among_others(spx, daemon, resident, vectors, alone)
