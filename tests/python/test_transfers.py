"""Arrays and matrices on their way in and out, and the promises of docs/protocol.md about them."""

from itertools import product

import numpy as np
import pytest
from arrays import TYPES, VALUE_TYPES, Csr, Dense, widen
from compare import Near, assert_result, garbage
from products import sparse_times_dense
from structures import FORMATS, dense_arrays, index_arrays, over_cases, random_values
from wire import Failure

LAYOUTS = list(product(FORMATS, ["i32", "i64"], [0, 1]))


def arrangements(format: str, rows: np.ndarray, cols: np.ndarray) -> list[np.ndarray]:
    """The orders in which a format can hold the entries: sorted, and not."""
    by_row, by_col = np.lexsort((cols, rows)), np.lexsort((rows, cols))
    if format == "coo":
        return [by_row, by_col, np.arange(len(rows))]
    return [by_row, np.argsort(rows, kind="stable")] if format == "csr" else [by_col, np.argsort(cols, kind="stable")]


@over_cases(medium_types=3)
def test_assemble_and_set_values(spx, rng, case):
    shape, all_rows, all_cols, values = case.entries()
    for order in arrangements(case.format, all_rows, all_cols):
        rows, cols, base = all_rows[order], all_cols[order], int(rng.integers(2))
        indices = [(x + base).astype(rng.choice(["i4", "i8"])) for x in index_arrays(case.format, shape, rows, cols)]
        a, resident = Csr.from_entries(shape, rows, cols, values), spx.new()
        spx.check(a, "assemble", *indices, values, out=resident, format=case.format, shape=shape, base=base)
        new = case.random(rng, len(rows))
        spx.check(a.with_values(new[: a.nnz]), "set_values", resident, new[: a.nnz], csr_order=True)
        assert_result(spx.get(resident), a, "the input of set_values")
        spx.check(Csr.from_entries(shape, rows, cols, new), "set_values", resident, new, out=resident)


@over_cases()
def test_values_for_the_result_of_an_op_come_in_csr_order(spx, rng, case):
    a = case.matrix.transposed.with_values(case.random(rng, case.matrix.nnz))
    spx.check(a, "set_values", spx.make("transpose", case.upload(spx)), a.values)


@over_cases()
def test_indices_and_values(spx, rng, case):
    a, resident = case.matrix, case.upload(spx)
    for format, index_type, base in case.some(rng, LAYOUTS, 4):
        order = np.argsort(a.cols, kind="stable") if format == "csc" else slice(None)
        rows, cols = (
            (x + base).astype(TYPES[index_type]) for x in index_arrays(format, a.shape, a.rows[order], a.cols[order])
        )
        second = spx.put(garbage(cols.shape, cols.dtype))
        spx.check(rows, "indices", second, resident, format=format, dtype=index_type, base=base, count=a.nnz)
        assert_result(spx.get(second), cols, f"col_index of {format}")
        if base:
            spx.check(a.values[order], "values", resident, format=format, count=a.nnz)


def test_writing_to_the_indices_leaves_the_matrix_alone(spx, rng):
    a = Csr.from_entries((3, 5), np.array([0, 0, 2]), np.array([1, 4, 3]), rng.random(3))
    resident, offsets, columns = spx.put(a), spx.new(), spx.new()
    spx.call("indices", offsets, columns, resident, dtype="i32", count=a.nnz)
    spx.check(np.zeros(3, np.int32), "fill", out=columns, dtype="i32", shape=(3,), alpha=0)
    assert_result(spx.get(resident), a)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("slot", [0, 1], ids=["row_index", "col_index"])
def test_assemble_refuses_a_bad_index(spx, format, slot):
    n, at = 40_000, 33_333
    for bad, base in product([-1, n + 2, 2**32 + at], [0, 1]):
        indices = [x + base for x in index_arrays(format, (n, n), np.arange(n), np.arange(n))]
        indices[slot][at] = bad
        spx.make("assemble", *indices, np.ones(n), format=format, shape=(n, n), base=base)
        with pytest.raises(Failure, match=rf"^index: .*{['row', 'col'][slot]}_index\[{at}\]"):
            spx.wait()


@pytest.mark.parametrize("name", TYPES)
def test_arrays_come_back_as_they_went(spx, rng, name):
    for x in [*dense_arrays(rng, name), Dense(random_values(rng, 2_200_001, TYPES[name]))]:
        assert_result(spx.get(spx.put(x)), x, str(x.meta))


def test_upload_pads_and_write_replaces(spx, rng):
    wanted, (region, memory) = bytearray(400), spx.staging()
    wanted[:7], wanted[101:150], wanted[333:] = rng.bytes(7), rng.bytes(49), rng.bytes(67)
    memory[5:72] = wanted[333:]
    x = spx.make("upload", dtype="i32", shape=[100], data=wanted[:7])
    before = spx.make("copy", x)
    spx.send("write", x, offset=101, data=wanted[101:150])
    spx.send("write", x, region, offset=333, region_offset=5, size=67)
    spx.send("read", region, x, offset=99, region_offset=1001, size=300)
    assert spx.call("read", None, x, size=400) == wanted
    assert memory[1000:1302] == b"\0" + wanted[99:399] + b"\0"
    assert spx.call("read", None, before, size=400) == wanted[:7] + bytes(393)


@pytest.mark.parametrize("name", VALUE_TYPES)
def test_a_shared_array_is_an_operand_and_an_output(spx, rng, name):
    n, dtype = 3000, TYPES[name]
    a = Csr.from_entries((n, n), *rng.integers(0, n, (2, 9 * n)), random_values(rng, 9 * n, dtype))
    (x, x_memory), (y, y_memory) = (spx.share(dtype=name, shape=[n]) for _ in range(2))
    host_x, host_y, resident = np.frombuffer(x_memory, dtype, n), np.frombuffer(y_memory, dtype, n), spx.put(a)
    for _ in range(2):
        host_x[:] = random_values(rng, n, dtype)
        spx.call("spmv", y, resident, x)
        assert_result(Dense(host_y), sparse_times_dense(a, host_x), "spmv")
        spx.call("gather", y, x, spx.put(np.arange(n)[::-1]))
        assert_result(Dense(host_y), host_x[::-1], "gather")
        spx.call("axpby", y, x, beta=-1)
        difference = widen(host_x) - widen(host_x[::-1])
        assert_result(Dense(host_y), Near(Dense(difference), dtype, abs(difference)), "axpby")
        squares = np.asarray((abs(widen(host_x)) ** 2).sum())
        spx.check(Near(Dense(squares), dtype, squares, n), "dot", x, x)


def test_a_failure_poisons_its_output_until_it_is_overwritten(spx):
    x = np.arange(4.0)
    out = spx.make("gather", x, np.array([4]))
    with pytest.raises(Failure) as first:
        spx.wait()
    with pytest.raises(Failure) as later:
        spx.call("copy", spx.new(), out)
    assert later.value.status == first.value.status and later.value.message.endswith(first.value.message)
    spx.check(x[3:], "gather", x, np.array([3]), out=out)
