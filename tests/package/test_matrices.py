"""A matrix does what SciPy's sparse array does, or says why not."""

import itertools

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg as sla
import spx
from samples import dense, host, laplacian, same, sparse

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
S, OTHER, X = sparse(), sparse(seed=2), dense(9)
MASK = np.arange(13) % 3 == 0


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_format_goes_in(format):
    same(spx.matrix(S.asformat(format)), S, spx.Matrix)
    same(spx.matrix(sp.csr_matrix(S).asformat(format)), S)


def test_other_sources():
    coo = S.tocoo()
    same(spx.matrix(S.toarray()), S)
    same(spx.matrix((S.data, S.indices, S.indptr), shape=S.shape), S)
    same(spx.matrix((spx.array(coo.data), (coo.row.astype(np.uint8), coo.col.astype(np.int32))), shape=S.shape), S)
    same(spx.matrix(([3, 10], ([0, 0], [1, 1]))), [[0.0, 13.0]])
    same(spx.matrix(S > 0), (S > 0).astype(np.float64))
    same(spx.matrix(S, np.float32), S.astype(np.float32))
    same(spx.eye(3), np.eye(3))
    same(spx.diags(X), np.diag(X))


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_to_scipy(format):
    back = spx.matrix(S).to_scipy(format)
    assert (back.format, back.nnz) == (format, S.nnz)
    same(back, S, sp.sparray)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_no_entries(shape):
    a = spx.matrix(sp.csr_array(shape))
    for _ in range(10):
        same(a @ np.ones(shape[1]), np.zeros(shape[0]))
    same(a.to_scipy(), np.zeros(shape))
    same((a.T @ a).sum(axis=0), np.zeros(shape[1]))


def test_products_promote_as_numpy_does():
    for ours, theirs in itertools.product(TYPES, [*TYPES, np.float16, np.int8, np.int64, bool]):
        s, x = sparse(dtype=ours), dense(9, dtype=theirs)
        a, expected = spx.matrix(s), s.toarray() @ x
        same(a @ x, expected, np.ndarray)
        if np.dtype(theirs).kind in "fc":
            same(a @ spx.array(x), expected, spx.Array)
    single = spx.matrix(S, np.float32)
    assert [(single * k).dtype for k in (2, 2.5, 1j, np.float64(2))] == [np.float32, np.float32, np.complex64, float]


def test_16_bit_types():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    for dtype in (np.float16, bfloat16):
        a = spx.matrix(np.ones((1, 4096)), dtype)
        y = (a * 2) @ np.ones(4096, dtype)
        assert (y.dtype, float(y[0]), float(a.mean())) == (dtype, 8192, 1)
    assert (a @ np.ones(4096, np.float16)).dtype == np.float32


@pytest.mark.parametrize(
    "x",
    [dense(18)[::2], X[::-1], X.astype(">f8"), list(X), np.broadcast_to(2.0, 9), dense(9, 1), dense(9, 4),
     dense(4, 9).T, dense(18, 8)[::2, 1::2], dense(2, 9, 3), np.frombuffer(b"." + X.tobytes(), offset=1)],
)  # fmt: skip
def test_any_layout_multiplies(x):
    same(spx.matrix(S) @ x, S.toarray() @ np.asarray(x), np.ndarray)


# Each is evaluated with SciPy's arrays and with spx's.
@pytest.mark.parametrize(
    "expression",
    """A.T; A + B; A - B; -A; abs(A); 2 * A; A * 2j; np.float64(2) * A; A / 3; A + 0; 0 - A; sum([A, B]); A + S; S - A
    A @ B.T; A.T @ S; S.T @ A; A.dot(x); u @ A; D.T @ A; A + D; D - A; A.T.T; A.conj().T; A.copy(); A.astype('f4')
    A.multiply(B); A.multiply(2); A.multiply(x); A.multiply(u[:, None]); A.multiply(x[None]); A.multiply(D); A / x
    A / u[:, None]; A / D; A.power(2); abs(A).sqrt(); abs(A).log1p(); A.expm1(); A.toarray(order='F')
    A.sum(); A.sum(axis=0); A.sum(axis=1); A.sum(-1); np.sum(A, axis=0); A.mean(); A.mean(axis=0); A.max(); A.min()
    A.max(axis=0); A.min(axis=1); A.diagonal(); A.diagonal(2); A.diagonal(-3); A.diagonal(20); A.trace(); A.nnz
    A.data; A.indices; A.indptr; A.nonzero(); A.shape; A.ndim; (A > 0.7).nnz; (A != B).nnz; (A != A).nnz
    A[2:7]; A[:, 1:8:3]; A[::-1, ::-2]; A[[3, 3, -1]]; A[:, [8, 0]]; A[mask]; A[mask, 2:]; A[5:2]; A[[]]; A[...]
    A[0, 0]; A[-1, -2]; A[np.ix_([1, 4], [2, 0, 2])]; A[[1, 2, 5], [0, 3, 8]]; A[np.arange(13), 4]; A[:, :]
    A.T[[0, 3, 8], [1, 2, 12]]; A.T.diagonal(2); A.T.diagonal(-3)""".replace("\n", ";").split(";"),
    ids=str.strip,
)
def test_as_scipy(expression):
    names = {"np": np, "S": OTHER, "x": X, "u": dense(13), "D": dense(13, 9), "mask": MASK}
    expected = eval(expression.strip(), names | {"A": S, "B": OTHER})
    same(eval(expression.strip(), names | {"A": spx.matrix(S), "B": spx.matrix(OTHER)}), expected)


def test_an_integer_index_keeps_two_dimensions():
    a = spx.matrix(S)
    same(a[3], S[[3]], spx.Matrix)
    same(a[:, -1], S[:, [-1]])
    same(spx.vstack(list(a)), S)


def test_ops_that_scipy_spells_otherwise():
    a, b, z = spx.matrix(S), spx.matrix(OTHER), sparse(dtype=complex)
    u, v, d = dense(13, 4), dense(4, 9), S.toarray()
    quotient = spx.matrix(([6, 1, 5], ([0] * 3, [0, 1, 3]))).divide(spx.matrix(([3, 2, 0], ([0] * 3, [0, 2, 3]))))
    same(quotient.data, [2, np.inf])
    same(spx.matrix(z).H, z.conj().T)
    same(spx.sddmm(a, u, v), (u @ v) * (d != 0), spx.Matrix)
    same(spx.sddmm(a, u, v.T, alpha=2, beta=3, trans_v="T"), 2 * (u @ v) * (d != 0) + 3 * d)
    same(spx.spgemm(a, b, trans_b="T", alpha=2, structure=spx.eye(13)), np.diag((2 * S @ OTHER.T).diagonal()))
    same(spx.tril(a, 1), sp.tril(S, 1))
    same(spx.triu(S, -1), sp.triu(S, -1))
    same(spx.hstack([a, OTHER, z]), sp.hstack([S, OTHER, z]))
    same(a.scale(2, rows=dense(13), cols=X), 2 * dense(13)[:, None] * d * X)
    same(a.prune(1), d * (abs(d) > 1))
    same(a.clip(-1, 1), d.clip(-1, 1))
    same(abs(a).topk(1).sum(axis=1), abs(d).max(axis=1))
    same(a.getnnz(axis=1), np.diff(S.indptr).astype(np.int64))
    same(a.diagonal_positions() >= 0, S.diagonal() != 0)
    same(a.sum(axis=0, resident=True), S.sum(axis=0), spx.Array)
    assert ((a - a).nnz, (a - a).count_nonzero()) == (S.nnz, 0)


def test_products_with_all_their_options():
    a, y, sets, c = spx.matrix(S), spx.array(dense(13)), dense(3, S.nnz), dense(4, 13).T
    same(spx.spmv(a, X, y, alpha=2, beta=spx.array(3)), 2 * S @ X + 3 * dense(13), spx.Array)
    same(y, dense(13))
    same(spx.spmv(a, dense(13), trans="T"), S.T @ dense(13), np.ndarray)
    same(spx.spmv(a, X, vendor=True), S @ X)
    same(spx.spmv(a, dense(9, 2).T), (S @ dense(9, 2)).T)
    same(spx.spmv(a, X, values=sets), [sp.csr_array((v, S.indices, S.indptr), S.shape) @ X for v in sets])
    same(spx.spmm(a, dense(9, 4), c, beta=2), S @ dense(9, 4) + 2 * c)
    same(spx.spmm(a, dense(4, 9), dense(13, 4), trans_b="T"), S @ dense(4, 9).T + dense(13, 4))


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_set_values_takes_the_uploads_order_or_datas(format):
    s = S.asformat(format)
    a = spx.matrix(s)
    before, transposed = a @ spx.array(X), a.T
    for factor in (2, 3):
        a.set_values(factor * s.data)
        same(a, factor * S)
    a.set_values(np.where(a.data > 0, a.data * 2, 0))
    same(a, 6 * S.multiply(S > 0))
    a.set_values(spx.array(S.data), csr_order=True)
    same(a, S)
    same(before, S @ X)
    same(transposed, S.T)


@pytest.mark.parametrize(
    "values",
    ["spx.array(A.data)", "np.array(A.data)", "A.values().numpy()", "np.array(A.indices, float)", "A.to_scipy().data"],
)
def test_values_that_may_be_in_either_order_are_refused(values):
    a = spx.matrix(S.tocsc())
    derived = a.with_values(S.tocsc().data)
    values = eval(values, {"A": a, "np": np, "spx": spx})
    for matrix in (a, derived, a.with_values(values, csr_order=True)):
        with pytest.raises(spx.InvalidError, match="csr_order"):
            matrix.set_values(values)


def test_set_values_sums_duplicates_and_survives_a_wrong_length():
    a = spx.matrix(([1, 2, 3], ([1, 0, 1], [0, 0, 0])))
    a.set_values([10, 20, 30])
    with pytest.raises(spx.ShapeError, match=r"values has the shape \(2,\).* 3"):
        a.set_values([1, 2])
    same(a, [[20.0], [40.0]])


def test_a_kept_cast_follows_new_values():
    a = spx.matrix(S, np.float32)
    first = a @ X
    a.set_values(a.data * 2)
    same(a @ X, 2 * first)


def test_in_place_operators_keep_the_type():
    a = alias = spx.matrix(S, np.float32)
    a *= np.float64(2)
    a += spx.matrix(OTHER)
    same(alias, (2 * S + OTHER).astype(np.float32))


@pytest.mark.parametrize(
    "write", ["A.data[0] = 1", "A.data *= 2", "A.data = A.data", "A.data.fill(0)", "A[0, 0] = 1", "A.indices[:] = 0",
              "np.sqrt(A.data, out=A.data)", "A.data[2:][0] = 1"]
)  # fmt: skip
def test_writing_entries_points_to_set_values(write):
    a = spx.matrix(S)
    with pytest.raises(spx.ReadOnlyError, match="set_values"):
        exec(write, {"A": a, "np": np})
    same(a.data, S.data)


def test_results_in_a_loop_are_the_callers_own():
    """From the seventh on, they lie in recycled regions."""
    s = laplacian()
    a, x, kept = spx.matrix(s), dense(144), []
    expected = x
    for step in range(40):
        x, expected = a @ x, s @ expected
        x /= 8
        expected /= 8
        if step % 3 == 0:
            kept.append((x[::2], expected[::2]))
    assert any(not view.base.flags.owndata for view, _ in kept)
    spx.disconnect()
    for found, wanted in kept:
        same(found, wanted)


def test_long_vectors():
    d = dense(700_000)
    a = spx.diags(d)
    for step in range(10):
        np.testing.assert_array_equal(a @ (d + step), d * (d + step))
    np.testing.assert_array_equal(a @ (a @ d), d * (d * d))


def test_eigsh_svds_and_lobpcg_run_unchanged():
    s, z = laplacian(6), sparse(30, 20, complex)
    a, spectrum = spx.matrix(s), np.linalg.eigvalsh(s.toarray())
    np.testing.assert_allclose(sla.eigsh(a, k=1)[0], spectrum[-1:])
    for operator in (a, a.aslinearoperator()):
        np.testing.assert_allclose(sla.lobpcg(operator, dense(36, 2), maxiter=200)[0], spectrum[:-3:-1], rtol=1e-6)
    np.testing.assert_allclose(np.sort(sla.svds(spx.matrix(z), k=2)[1]), np.linalg.svd(host(z))[1][1::-1])


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz", "a.npz"])
def test_files(tmp_path, name):
    spx.save(tmp_path / name, spx.matrix(S))
    same((sp.load_npz if name.endswith("npz") else scipy.io.mmread)(tmp_path / name), S)
    same(spx.load(tmp_path / name), S, spx.Matrix)
    same(spx.load(str(tmp_path / name), np.float32), S.astype(np.float32))


def test_files_of_other_kinds(tmp_path):
    sp.save_npz(tmp_path / "a.npz", laplacian(4).tobsr((2, 2)))
    np.save(tmp_path / "x.npy", dense(4, 3).T)
    (tmp_path / "edges.txt").write_text("1 2\n2 3\n")
    spx.save(tmp_path / "y.npy", dense(4, 3).T)
    same(spx.load(tmp_path / "a.npz"), laplacian(4))
    same(spx.load(tmp_path / "x.npy"), np.load(tmp_path / "y.npy"), spx.Array)
    same(spx.load(tmp_path / "edges.txt", text="edges", one_based=True, shape=(4, 4)), np.diag([1.0, 1, 0], 1))
