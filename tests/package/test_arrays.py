"""Resident arrays do what NumPy's do, and other libraries' arrays go in and out."""

import numpy as np
import pytest
import spx
from samples import dense, same, sparse

HOSTS = {"v": dense(6), "w": dense(6, seed=1), "f": dense(6, dtype="f4"), "z": dense(6, dtype="c16"),
         "M": dense(4, 6), "F": dense(6, 4, seed=2).T, "B": dense(2, 4, 6)}  # fmt: skip
NAMES = {
    "np": np,
    "x": dense(6, seed=3),
    "mask": np.arange(6) % 2 == 0,
    "p": np.array([3, -1, 0]),
    "none": np.zeros(0, int),
}


def residents():
    return NAMES | {name: spx.array(x) for name, x in HOSTS.items()}


@pytest.mark.parametrize(
    "expression",
    """v + w; v - w; v * w; v / w; -v; abs(z); v ** 2; v + 1; 1 - v; 2 * v; v / 3; 3 / v; f * 2.5; f + 1; f + v; f * 1j
    f * np.float64(2); v + x; x - v; x * v; x / v; M + v; M * F; F - M; B / M; v * v.sum(); np.sqrt(abs(v)); z.conj()
    v @ w; z @ z; v @ x; v.dot(w); v.sum(); M.sum(axis=0); F.sum(1); np.sum(M); v.mean(); M.mean(0); v.max(); M.min(1)
    M.T; F.T; B.mT; M.reshape(3, -1); F.reshape((8, 3)); F.ravel(); v.astype('f4'); v.clip(-1, 1); v.copy()
    v[2]; v[-1]; v[1:5:2]; v[::-1]; v[[4, 4, -6]]; v[mask]; v[v > 0]; v[:, None]; v[3:3]; M[1]; F[1:3]; M[:, 2]
    F[[0, 3], [1, 5]]; M[M > 0]; B[1, ..., ::2]; B.mT[0]; M[:, p]; F[:, p]; M[p, 3]; F[p, 1:]; M[1:3, 2:5]; F[2, 4]
    M[-1, mask]; M[p, p]; M[:]; F[:, :]; v[::10**30]; M[none]; F[:, none]; M[2:2, 1]; v[p.astype('u1') % 6]
    M[np.int8(1)]; F[::-1, ::-2]; v[True]; M[1, None]; v[2][()]; v[2][...]""".replace("\n", ";").split(";"),
    ids=str.strip,
)
def test_as_numpy(expression):
    same(eval(expression.strip(), residents()), eval(expression.strip(), NAMES | HOSTS), spx.Array)


@pytest.mark.parametrize(
    "statement",
    ["v += w", "v -= x", "f *= v", "M /= 2", "v **= 2", "v[2] = 7", "v[1:4] = w[:3]", "v[mask] = 0", "v[::2] += 1",
     "F[1] = v", "M[:, 1:3] = [1, 2]", "x += v", "M[:, 2] = w[:4]", "F[:, 2] = w[:4]", "F[:, p] = M[:, :3]",
     "M[p[1:]] = F[:2]", "F[1:3] = 2.5", "M[1, 2] = v[0]", "F[1:3, p] = 0", "M[:] = F", "F[:] = v", "f[:] = v",
     "w[:] = v; w[0] = 1", "w[:] = v; v[0] = 1", "z[1] = 2", "z[p] = 1j", "v[none] = 1", "B[1] = M", "v[:] = 3",
     "v[:] = v", "v[::-1] = v"],
)  # fmt: skip
def test_updates_change_only_their_target(statement):
    ours, theirs = residents(), NAMES | {name: x.copy() for name, x in HOSTS.items()}
    for names in (ours, theirs):
        names["x"] = names["x"].copy()
        names["earlier"] = names["v"].copy()
        exec(statement, names)
    for name in (*HOSTS, "x", "earlier"):
        same(ours[name], theirs[name])


def test_what_leaves_the_daemon():
    v, x = spx.array(HOSTS["v"]), HOSTS["v"]
    same(np.exp(v), np.exp(x), np.ndarray)
    same(v > 0, x > 0, np.ndarray)
    assert (float(v[0]), list(v), len(v), f"{v[0]:.2f}") == (x[0], list(x), 6, f"{x[0]:.2f}")
    assert spx.linalg.norm(v) > 1


def test_functions():
    z, m = HOSTS["z"], HOSTS["M"]
    same(spx.vdot(spx.array(z), z[::-1]), np.vdot(z, z[::-1]), spx.Array)
    same(spx.axpby(2, m, 3, HOSTS["F"]), 2 * m + 3 * HOSTS["F"], np.ndarray)
    same(spx.zeros((2, 3)), np.zeros((2, 3)))
    same(spx.ones(2, "f32"), np.ones(2, np.float32))
    same(spx.full(2, 1j), np.full(2, 1j))
    same(spx.array([1, 2]), [1.0, 2.0])
    same(spx.array(m).count_nonzero(), np.int64(m.size))
    largest, columns = spx.array(m).topk(2)
    same(columns, np.argsort(-m)[:, :2])
    same(largest, -np.sort(-m)[:, :2])


@pytest.mark.parametrize("key", [slice(1), slice(None), np.array([2])], ids=str)
def test_assigning_a_failed_result_changes_nothing(key):
    v = spx.array(HOSTS["v"])
    with pytest.raises(spx.Error, match="is 9"):
        v[key] = v[spx.array([9], np.int32)]
    same(v, HOSTS["v"])


def test_arrays_of_indices_are_indexed_and_assigned_exactly():
    host = np.array([[2**40 + 1, 2], [3, 2**60 + 1]])
    x = spx.array(host, np.int64)
    x[0, 1] = host[0, 1] = 2**55 + 1
    x[:, 0] = host[:, 0] = [7, 2**54 + 1]
    assert np.array_equal(x[:, ::-1].numpy(), host[:, ::-1])


@pytest.mark.parametrize(
    "key", [6, -7, np.array([0, 6]), np.array([2**63], np.uint64), (0, 0), np.ones(5, bool)], ids=str
)
def test_a_bad_index_changes_nothing(key):
    v = spx.array(HOSTS["v"])
    with pytest.raises(IndexError):
        v[key]
    with pytest.raises(IndexError):
        v[key] = 1
    same(v, HOSTS["v"])


def test_resident_indices():
    v, at = spx.array(HOSTS["v"]), spx.array([5, 0], np.int32)
    same(v[at], HOSTS["v"][[5, 0]])
    v[at] = 9
    with pytest.raises(spx.BoundsError):
        v[spx.array([6], np.int64)] = 1
    same(v, [9, *HOSTS["v"][1:5], 9])


class ForeignArray:
    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


def test_dlpack():
    s, x = sparse(), dense(18)[::2]
    same(spx.matrix(s) @ ForeignArray(x), s @ x, np.ndarray)
    same(np.from_dlpack(spx.array(ForeignArray(HOSTS["F"]))), HOSTS["F"])
    with pytest.raises(spx.OperandError, match="x lies on a device"):
        spx.array(ForeignArray(x, device=2))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch():
    torch = pytest.importorskip("torch")
    s = sparse(12, 8, np.float32)
    t, x = torch.from_numpy(s.toarray()), torch.from_numpy(dense(8, 3, dtype="f4"))
    for source in (t, t.to_sparse(), t.to_sparse_csr(), t.to_sparse_csc(), t.to_sparse_bsr((2, 2))):
        same(spx.matrix(source), s)
    a = spx.matrix(torch.sparse_coo_tensor([[0, 0], [1, 1]], [3.0, 10.0], (1, 2)))
    assert a.toarray().tolist() == [[0, 13]]
    a = spx.matrix(s)
    for format in ("csr", "csc", "coo"):
        assert a.to_torch(format).layout == getattr(torch, f"sparse_{format}")
        same(a.to_torch(format).to_dense(), t)
    same(a @ x, t @ x, torch.Tensor)
    same(a @ x[:, 1], t @ x[:, 1], torch.Tensor)
    same(x.T @ a.T, x.T @ t.T, torch.Tensor)
    same(a + t.to_sparse(), 2 * t, spx.Matrix)
    same(torch.from_dlpack(a @ spx.array(x)), t @ x)
    same(spx.array((x * 1j).conj(), torch.complex128).torch(), (x * -1j).to(torch.complex128), torch.Tensor)
    same(spx.linalg.cg(spx.eye(8, "f32") * 2, x[:, 0])[0], x[:, 0] / 2, torch.Tensor)
    with pytest.raises(spx.OperandError, match="x requires a gradient"):
        spx.array(x.clone().requires_grad_())


def test_pytorchs_bfloat16():
    torch, _ = pytest.importorskip("torch"), pytest.importorskip("ml_dtypes")
    x = torch.arange(4, dtype=torch.bfloat16)
    assert torch.equal(spx.matrix(torch.diag(x).to_sparse()) @ x, x * x)
