"""Every command that computes, beside NumPy and SciPy."""

import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp


def dense(*shape, dtype="f8", seed=0):
    """Small whole numbers, none zero, so that sums and products are exact in any order and type."""
    rng = np.random.default_rng([seed, *shape])
    real, imaginary = rng.choice([-4, -3, -2, -1, 1, 2, 3, 4], (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def sparse(rows, cols, dtype="f8", seed=0):
    kept = np.random.default_rng([seed, 1]).random((rows, cols)) < 0.5
    return sp.csr_array(dense(rows, cols, dtype=dtype, seed=seed) * kept)


def check(result, expected, rtol=0):
    assert sp.issparse(result) == sp.issparse(expected)
    if sp.issparse(result):
        result, expected = result.toarray(), expected.toarray()
    np.testing.assert_allclose(result, np.asarray(expected), rtol=rtol, strict=True)


def kept(values, mask):
    return sp.csr_array(np.where(mask, values, 0))


A, B, SQUARE, Z = sparse(5, 7), sparse(5, 7, seed=1), sparse(6, 6), sparse(5, 7, "c16")
FULL, X, Y = A.toarray(), dense(7), dense(5)
U, V, WIDE, TALL = dense(5, 3), dense(3, 7), dense(4, 5), dense(7, 4)
SETS = dense(3, A.nnz)
VARIANTS = [sp.csr_array((values, A.indices, A.indptr), A.shape) for values in SETS]
ROWS, COLS = np.array([4, 0, 4]), np.array([6, 1])

# The words of a command, and its exact result.
CASES = {
    "spmv": (["spmv", A, X], A @ X),
    "spmv transposed": (["spmv", A, Y, "--transpose", "--alpha", "-2"], -2 * (A.T @ Y)),
    "spmv adjoint": (["spmv", "--adjoint", Z, Y], Z.conj().T @ Y),
    "spmv added": (["spmv", A, X, "--add-to", Y], A @ X + Y),
    "spmv beta": (["spmv", A, X, "--add-to", Y[:, None], "--beta=3"], A @ X + 3 * Y),
    "spmv vendor": (["spmv", A, X, "--vendor"], A @ X),
    "spmv column": (["spmv", A, X[:, None]], A @ X),
    "spmv row": (["spmv", A, X[None]], A @ X),
    "spmv sparse x": (["spmv", A, sp.csr_array(X[:, None])], A @ X),
    "spmv dense A": (["spmv", FULL, X], A @ X),
    "spmv empty": (["spmv", sp.csr_array((3, 0)), np.zeros(0)], np.zeros(3)),
    "spmv batch": (["spmv", A, TALL.T, "--batch"], (A @ TALL).T),
    "spmv value sets": (["spmv", A, X, "--values", SETS], np.array([a @ X for a in VARIANTS])),
    "spmv complex alpha": (["spmv", A, X, "--alpha", "1-2j"], (1 - 2j) * (A @ X)),
    "spmv named type": (["spmv", A, X, "--dtype", "f16"], (A @ X).astype("f2")),
    "spmm": (["spmm", A, TALL], A @ TALL),
    "spmm dense first": (["spmm", WIDE, A], WIDE @ A),
    "spmm transposes": (["spmm", A, WIDE, "--transpose", "--transpose-b"], A.T @ WIDE.T),
    "spmm adjoint": (["spmm", V, Z, "--adjoint-b"], V @ Z.conj().T),
    "spmm added": (["spmm", A, V.T, "--add-to", U, "--beta", 2], A @ V.T + 2 * U),
    "spmm added transposed": (["spmm", A, V, "--transpose-b", "--add-to", U], A @ V.T + U),
    "spmm both sparse": (["spmm", A, B.T], (A @ B.T).toarray()),
    "spmm both dense": (["spmm", U, V], U @ V),
    "spmm vector": (["spmm", A, X], (A @ X)[:, None]),
    "spmm batch": (["spmm", A, dense(2, 7, 3)], FULL @ dense(2, 7, 3)),
    "spmm value sets": (["spmm", A, TALL, "--values", SETS], np.array([a @ TALL for a in VARIANTS])),
    "spgemm": (["spgemm", A, B, "--transpose-b", "--alpha", 2], 2 * (A @ B.T)),
    "spgemm structure": (["spgemm", SQUARE, SQUARE, "--structure", SQUARE], (SQUARE @ SQUARE) * (SQUARE != 0)),
    "sddmm": (["sddmm", A, U, V], kept(U @ V, FULL)),
    "sddmm beta": (["sddmm", A, U, V.T, "--transpose-b", "--beta", 2], kept(U @ V + 2 * FULL, FULL)),
    "sddmm vectors": (["sddmm", A, Y, X], kept(np.outer(Y, X), FULL)),
    "add": (["add", A, B.tocsc()], A + B),
    "sub": (["sub", A.tocoo(), B], A - B),
    "mul": (["mul", A, B], A * B),
    "div": (["div", A, abs(B).sign() * 2], kept(FULL / 2, B.toarray())),
    "add mixed kinds": (["add", A, dense(5, 7)], FULL + dense(5, 7)),
    "mul broadcast": (["mul", U, Y[:, None]], U * Y[:, None]),
    "sub vector and column": (["sub", Y, dense(5, 1)], Y - dense(5, 1)[:, 0]),
    "map abs": (["map", "abs", A], abs(A)),
    "map gt": (["map", "gt", X, "-p", -2], (X > -2).astype("f8")),
    "map clip": (["map", "clip", X, "-p", -1, "-q", 2], X.clip(-1, 2)),
    "map clip above": (["map", "clip", X, "-q", 2], X.clip(None, 2)),
    "scale": (["scale", A, "--alpha", 2, "--rows", Y, "--cols", X[None]], sp.csr_array(2 * Y[:, None] * FULL * X)),
    "scale vector": (["scale", X, "--alpha", "2j"], 2j * X),
    "reduce": (["reduce", "sum", A], FULL.sum()),
    "reduce rows": (["reduce", "count", A, "--axis", "row"], np.count_nonzero(FULL, 1)),
    "reduce columns": (["reduce", "max", U, "--axis", "col"], U.max(0)),
    "convert to dense": (["convert", A, "--to", "dense"], FULL),
    "convert to sparse": (["convert", FULL, "--to", "sparse"], A),
    "convert dense threshold": (["convert", FULL, "--threshold", 2], kept(FULL, abs(FULL) > 2)),
    "convert sparse threshold": (["convert", A, "--threshold", 2], kept(FULL, abs(FULL) > 2)),
    "convert type": (["convert", A, "--dtype", "c64"], A.astype("c8")),
    "transpose": (["transpose", A], A.T),
    "transpose conjugate": (["transpose", Z, "--conjugate"], Z.conj().T),
    "transpose dense": (["transpose", U], U.T),
    "transpose vector": (["transpose", X], X[None]),
    "tril": (["tril", A, "-k", -1], sp.tril(A, -1)),
    "triu": (["triu", FULL], sp.triu(A)),
    "diagonal": (["diagonal", A], A.diagonal()),
    "diagonal below": (["diagonal", A, "-k", -1], A.diagonal(-1)),
    "positions": (["diagonal-positions", np.array([[1, 1, 1], [0, 1, 0], [0, 0, 0]])], np.array([0, 3, -1])),
    "positions csc": (["diagonal-positions", np.array([[1, 1, 1], [0, 1, 0]]), "--csc"], np.array([0, 2])),
    "prune": (["prune", A, "--threshold", 3], kept(FULL, abs(FULL) > 3)),
    "topk": (["topk", sp.csr_array([[1.0, 3, 2], [5, 5, 5]]), "-k", 1], sp.csr_array([[0.0, 3, 0], [5, 0, 0]])),
    "select": (["select", A, "--rows", ROWS, "--cols", COLS[:, None]], A[ROWS][:, COLS]),
    "select from one": (["select", A, "--cols", COLS + 1, "--one-based"], A[:, COLS]),
    "pick": (["pick", A, ROWS, np.array([6, 1, 5])], FULL[ROWS, [6, 1, 5]]),
    "slice": (["slice", A, "--at", "-4:,5:0:-2"], A[-4:, 5:0:-2]),
    "slice rows": (["slice", A, "--at", "1:99"], A[1:99]),
    "slice a column": (["slice", U, "--at", "::-1,-2"], U[::-1, -2]),
    "paste": (["paste", np.zeros((2, 7)), X, "--at", "1"], np.array([0 * X, X])),
    "stack": (["stack", A, B, V], sp.vstack([A, B, V])),
    "stack beside": (["stack", A, Y, "--axis", "col"], sp.hstack([A, Y[:, None]])),
    "values": (["values", A.tocsc()], A.data),
    "values csc": (["values", A, "--csc"], A.tocsc().data),
    "set-values": (["set-values", Z.tocsc(), SETS[0]], VARIANTS[0]),
    "fill": (["fill", "2x3", "--value", "1+2j"], np.full((2, 3), 1 + 2j)),
    "fill zeros": (["fill", 4, "--dtype", "f32"], np.zeros(4, "f4")),
    "reshape": (["reshape", "2x14", TALL.T], TALL.T.reshape(2, 14)),
    "axpby": (["axpby", V.T, dense(7, 3), "--alpha", 2, "--beta", -1], 2 * V.T - dense(7, 3)),
    "axpby sum": (["axpby", X, X[:, None]], 2 * X),
    "dot": (["dot", dense(7, dtype="c16"), X[None]], np.vdot(dense(7, dtype="c16"), X)),
    "norm": (["norm", np.array([3.0, 4])], 5.0),
    "norm sparse": (["norm", sp.csr_array([[3.0, 0], [0, 4]])], 5.0),
    "gather": (["gather", U, ROWS], U[ROWS]),
    "scatter": (["scatter", np.zeros(5), np.array([1.0, 2, 3]), ROWS], np.array([2.0, 0, 0, 0, 3])),
    "scatter a row": (["scatter", np.zeros((2, 7)), X, np.array([1])], np.array([0 * X, X])),
}


@pytest.mark.parametrize("case", CASES)
def test_result(cli, case):
    words, expected = CASES[case]
    check(cli(*words), expected)


@pytest.mark.parametrize("first", ["f2", "f4", "f8", "c8", "c16", "i8"])
@pytest.mark.parametrize("second", ["f2", "f4", "f8", "c8"])
def test_types_are_promoted_as_in_numpy(cli, first, second):
    a, b = dense(3, dtype=first), dense(3, dtype=second, seed=1)
    check(cli("add", a, b), a + b)


def test_a_typed_number_keeps_the_precision(cli):
    check(cli("scale", X.astype("f4"), "--alpha", "2j"), (2j * X).astype("c8"))


def test_power(cli):
    check(cli("map", "power", abs(A), "-p", 1.5), abs(A).power(1.5), rtol=1e-14)


def test_split_lu(cli):
    cli.run("split-lu", SQUARE, "--lower", "l.npz", "--upper", "u.npz")
    check(cli.load("l.npz"), sp.tril(SQUARE, -1) + sp.eye_array(6))
    check(cli.load("u.npz"), sp.triu(SQUARE))


def test_dense_topk_gives_its_columns(cli):
    check(cli("topk", np.array([[1.0, 3, 2], [5, 4, 5]]), "-k", 2, "--indices", "i.npz"), [[3.0, 2], [5, 5]])
    check(cli.load("i.npz"), [[1, 2], [0, 2]])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_sparse_formats(cli, layout):
    result = cli("convert", SQUARE, "--format", layout, *(["--block", "2x3"] if layout == "bsr" else []))
    assert result.format == layout
    check(result, SQUARE)
    check(cli("convert", result), SQUARE)


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz", "a.npy", "a.edges", "a.csv"])
def test_convert_and_back(cli, name):
    cli.run("convert", A, "-o", name)
    check(cli("convert", name, "--to", "sparse"), A)


def test_convert_order(cli):
    assert cli("convert", U, "--order", "col").flags.f_contiguous


def test_standard_input_and_output(cli):
    output, messages = cli.run("spmv", A, "-", text="\n".join(map(str, X)))
    check(scipy.io.mmread(io.StringIO(output)), (A @ X)[:, None])
    assert messages == ""


def test_reading_options(cli):
    text = cli.write("t.txt", "1 2 3\n2 1 4\n")
    check(cli("convert", text, "--table"), [[1.0, 2, 3], [2, 1, 4]])
    check(cli("convert", text, "--one-based", "--shape", "2x3"), sp.csr_array([[0.0, 3, 0], [4, 0, 0]]))
    wide, x = cli.write("w.txt", "0 1 2 99\n"), cli.write("x.txt", "1\n5\n")
    check(cli("spmv", wide, x, "--edge-list"), [10.0, 0])


def test_what_would_be_misread_is_refused(cli):
    row = cli.write("row.txt", "1 2 3\n")
    assert "--table" in cli.fail("norm", row)
    assert "--table" in cli.fail("dot", row, row)
    check(cli("dot", row, row, "--table"), 14.0)
    assert "no operand is one" in cli.fail("convert", A, "--shape", "9x9")
    assert "do not tile" in cli.fail("convert", sp.eye_array(3), "--format", "bsr", "--block", "2x2", "-o", "b.npz")
    assert not (cli.folder / "b.npz").exists()


def test_a_small_table_that_passes_for_edges_is_pointed_out(cli):
    text = "2 1 0\n1 2 1\n0 1 2\n"
    assert "if it is a dense 3 x 3 table, say --table" in cli.run("info", cli.write("a.txt", text))[1]
    for words in (["a.txt", "--table"], ["a.txt", "--edge-list"], [cli.write("a.edges", text)]):
        assert cli.run("info", *words)[1] == ""
    for other in ("source target weight\n" + text, "# sparse 3 x 3\n" + text, text + text):
        assert cli.run("info", cli.write("b.txt", other))[1] == ""


def test_an_edge_list_that_does_not_fit_names_its_options(cli):
    edges = cli.write("e.txt", "1 2\n2 3\n3 1\n")
    assert "--one-based" in cli.fail("spmv", edges, np.ones(3))
    assert "--one-based" not in cli.fail("spmv", edges, np.ones(3), "--shape", "4x4")
    check(cli("spmv", edges, np.ones(3), "--one-based"), np.ones(3))


def test_one_based_is_not_for_results(cli):
    assert "results count from 0" in cli.fail("convert", A, "--one-based", "-o", "a.edges")


@pytest.mark.parametrize(
    ("words", "remedy"),
    [(["mul", "a.mtx", np.ones(1)], "scale"), (["spmm", "a.mtx", "a.mtx"], "spgemm"), (["convert", "a.mtx"], ".npz")],
)
def test_a_matrix_that_is_too_large_to_make_dense(cli, words, remedy):
    cli.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n1000000 1000000 0\n")
    message = cli.fail(*words, "-o", "out.npy")
    assert "must be made dense" in message and remedy in message


def test_published_indices_may_count_from_one(cli):
    cli.run("put", "from-one", np.array([3, 1]))
    check(cli("gather", np.array([10.0, 20, 30]), "@from-one", "--one-based"), [30.0, 10])
    cli.run("rm", "from-one")


def test_info(cli):
    path = cli.write("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n4 4 3\n1 1 1\n3 1 2\n3 1 2\n")
    report = cli.report("info", path)
    assert report["shape"] == [4, 4] and report["symmetry"] == "symmetric"
    facts = ["nnz", "longest_row", "empty_rows", "diagonal_entries", "lower_bandwidth"]
    assert [report[fact] for fact in facts] == [3, 2, 2, 1, 2]
    assert ["shape", "4", "x", "4"] in map(str.split, cli.run("info", path)[0].splitlines())
    assert cli.report("info", U.T).items() >= {"kind": "dense", "shape": [3, 5], "order": "col"}.items()


@pytest.mark.parametrize(
    ("family", "size", "rows", "mean_row"),
    [
        ("grid5", 30, 900, 5 - 4 / 30),
        ("grid27", 6, 216, (3 - 2 / 6) ** 3),
        ("mesh", 3000, 3000, 15),
        ("mesh3dof", 1000, 3000, 45.5),
        ("rmat", 12, 4096, 14),
        ("uniform", 3000, 3000, 17),
    ],
)
def test_gen_sparse(offline, family, size, rows, mean_row):
    a = offline("gen", family, size)
    assert a.shape == (rows, rows) and a.has_canonical_format
    assert a.nnz / rows == pytest.approx(mean_row, rel=0.03)
    assert (2 * abs(a.diagonal()) > abs(a) @ np.ones(rows)).all()
    assert (((a != 0) != (a.T != 0)).nnz == 0) == (family not in ("rmat", "uniform"))
    assert (offline("gen", family, size, "--seed", 2) != a).nnz > 0
    offline.environment["OMP_NUM_THREADS"] = "3"
    assert (offline("gen", family, size) != a).nnz == 0


def test_gen_dense(cli):
    x = cli("gen", "dense", "300x2")
    assert x.shape == (300, 2) and len(np.unique(x)) == 600 and -1 <= x.min() < -0.9 and 0.9 < x.max() < 1
    check(cli("gen", "dense", "300x2", "--dtype", "f32"), x.astype("f4"))


def test_names_as_operands_and_results(cli):
    cli.run("put", "operands/a", A)
    cli.run("put", "@operands/y", Y)
    cli.run("put", "operands/rows", ROWS)
    cli.run("dot", X, X, "-o", "@operands/dot", "--volatile")
    cli.run("reduce", "count", A, "--axis", "row", "-o", "@operands/counts")
    result = cli("spmv", "@operands/a", X.astype("f4"), "--alpha", "@operands/dot", "--add-to", "@operands/y")
    check(result, (X @ X) * (A @ X) + Y)
    check(cli("get", "operands/y"), Y)
    check(cli("get", "@operands/a", "--dtype", "f32"), A.astype("f4"))
    check(cli("get", "operands/counts"), np.count_nonzero(FULL, 1))
    check(cli("norm", "@operands/counts"), np.linalg.norm(np.count_nonzero(FULL, 1)), rtol=1e-15)
    check(cli("gather", "@operands/y", "@operands/rows"), Y[ROWS])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["spmv", A, Y], "5 elements but A has 7 columns"),
        (["spmv", A, TALL], "use spmm, or --batch"),
        (["spmv", A, "missing.npy"], "missing.npy"),
        (["spmv", "@missing", X], "missing"),
        (["spmv", Z, X, "--dtype", "f64"], "complex"),
        (["spmv", A, X, "--device", 999], "999"),
        (["add", A, SQUARE], "6 x 6"),
        (["scale", A, "--rows", U], "R must be a vector"),
        (["gather", X, np.array([0, 7])], "7"),
        (["gather", X, np.array([0, 1.5])], "element 1 is 1.5"),
        (["gather", X, np.array([np.nan])], "no index"),
        (["gather", np.ones(3), np.array([3, 0]), "--one-based"], "element 2 is 0, outside 1 to 3"),
        (["select", sp.eye_array(2, 5), "--cols", np.array([5, 6]), "--one-based"], "element 2 is 6, outside 1 to 5"),
        (["select", sp.eye_array(2, 5), "--rows", np.array([1, 2])], "element 1 is 2, outside 0 to 1"),
        (["gather", X, U], "not a matrix"),
        (["set-values", A, X], "7"),
        (["topk", X, "-k", 8], "k is 8"),
        (["reshape", 8, X], "cannot become"),
        (["fill", "9999999x9999999x9999999"], "too large"),
        (["gen", "rmat", 40], "limit"),
    ],
)
def test_bad_input_leaves_the_output_alone(cli, words, message):
    cli.write("out.mtx", "as it was")
    assert message in cli.fail(*words, "-o", "out.mtx")
    assert (cli.folder / "out.mtx").read_text() == "as it was"


@pytest.mark.parametrize(
    ("b", "output", "message"),
    [
        (np.ones(6), "nowhere/x.npy", "cannot create"),
        (np.ones(6), "x.edges", "sparse"),
        (np.full(6, 1j), "x.txt", "real"),
    ],
)
def test_solve_checks_its_output_before_it_starts(cli, b, output, message):
    (line,) = cli.fail("solve", SQUARE, b, "-o", output).splitlines()
    assert output in line and message in line


def test_outputs_that_cannot_be_written(cli):
    assert "nowhere" in cli.fail("transpose", A, "-o", "nowhere/a.mtx")
    assert ".npy holds dense" in cli.fail("split-lu", SQUARE, "--lower", "l.mtx", "--upper", "u.npy")
    assert "nowhere" in cli.fail("split-lu", SQUARE, "--lower", "l.mtx", "--upper", "nowhere/u.mtx")
    assert not (cli.folder / "l.mtx").exists()
    with open("/dev/full", "w") as full:
        for words in (["transpose", A], ["info", A]):
            assert "No space" in cli.run(*words, status=1, stdout=full)[1]
