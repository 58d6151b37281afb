"""A wrong call raises an spx.Error that names the argument, and costs nothing else."""

import inspect
import itertools

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
import spx
from samples import dense, laplacian, same

S = laplacian(2)
MISTAKES = [
    ("A * A", TypeError, "@.*multiply"),
    ("A * x", TypeError, "@.*multiply"),
    ("x * A", TypeError, "@.*multiply"),
    ("v * A", TypeError, "@.*multiply"),
    ("A * S", TypeError, "@.*multiply"),
    ("A / A", TypeError, "divide"),
    ("A ** 2", TypeError, "@.*power"),
    ("A + 1", NotImplementedError, "fill"),
    ("A == A", NotImplementedError, "absent"),
    ("A < 1", NotImplementedError, "absent"),
    ("A.power(0)", ValueError, "n must be positive"),
    ("bool(A)", ValueError, "nnz"),
    ("np.asarray(A)", TypeError, "toarray"),
    ("np.dot(A, x)", TypeError, "toarray"),
    ("A @ x[:3]", ValueError, "x has 3 elements but A has 4 columns"),
    ("A @ v[:3]", ValueError, "x has 3 elements but A has 4 columns"),
    ("A @ 2", ValueError, r"use \*"),
    ("A @ 'text'", TypeError, "right operand must be an array of numbers, not str"),
    ("A @ None", TypeError, "right operand"),
    ("A @ np.ma.masked_less(x, 9)", TypeError, "masked"),
    ("A @ x.astype(np.longdouble)", TypeError, "float128"),
    ("A + A[:2]", ValueError, "4 x 4.*2 x 4"),
    ("A.multiply(x[:3])", ValueError, "other has the shape"),
    ("A.sum(axis=2)", ValueError, "axis must be"),
    ("A.astype(int)", TypeError, "dtype must be"),
    ("(A * 1j).astype(float)", TypeError, "imaginary"),
    ("A.set_values(S.data * 1j)", TypeError, "values is complex"),
    ("A.topk('3')", ValueError, "k must be"),
    ("A.map('tan')", ValueError, "function must be one of"),
    ("A[4]", IndexError, "row index 4 is out of range"),
    ("A[0, -5]", IndexError, "column index -5"),
    ("A[1.5]", IndexError, "row index must hold integers"),
    ("A[[True]]", IndexError, "mask"),
    ("A.refresh()", ValueError, "publish"),
    ("A.publish('a', share='all')", ValueError, "share must be"),
    ("A.publish('a\\0b')", ValueError, "name"),
    ("A.publish('')", ValueError, "name"),
    ("v[4]", IndexError, "index 4"),
    ("v[np.array([0, 4])]", IndexError, "index 4"),
    ("v[np.array([1, 2**32])]", IndexError, "index 4294967296"),
    ("v[np.array([-(2**63), 1])]", IndexError, "index -9223372036854775808"),
    ("v[np.array([-5], np.int32)]", IndexError, "index -5"),
    ("float(v)", ValueError, "one element"),
    ("v.reshape(3)", ValueError, "shape"),
    ("v.__iadd__(np.ones((2, 4)))", ValueError, "cannot be stored"),
    ("np.add(x, x, out=v)", NotImplementedError, "resident"),
    ("spx.array([2**53 + 1])", TypeError, "x has elements.*exactly"),
    ("spx.array([0.5], np.int32)", TypeError, "x has elements"),
    ("spx.array(x, 'nonsense')", TypeError, "dtype"),
    ("spx.array(np.ones((1,) * 4))", ValueError, "x has 4 dimensions"),
    ("spx.array(A)", TypeError, "x must be dense"),
    ("spx.matrix(x)", ValueError, "source must have two dimensions"),
    ("spx.matrix(([1], ([2], [0])), shape=(2, 2))", IndexError, "2"),
    ("spx.matrix(([1], ([0.5], [0])))", TypeError, "row must hold integers"),
    ("spx.matrix(([1], ([0], [0])), shape=(2**31, 1))", ValueError, "too large"),
    ("spx.matrix(S, shape=(5, 5))", ValueError, "shape is"),
    ("spx.open('no such name')", LookupError, "no such name"),
    ("spx.open(3)", TypeError, "name must be"),
    ("spx.load('/no/such/file.mtx')", OSError, "file.mtx"),
    ("spx.zeros(2**42)", MemoryError, "bytes"),
    ("spx.sddmm(A, np.ones((4, 2)), np.ones((3, 4)))", ValueError, "U has 2 columns but V has 3 rows"),
    ("spx.spmv(A, x, beta=2)", ValueError, "beta"),
    ("spx.spmv(A, x, x[:2])", ValueError, "y is"),
    ("spx.spmv(A, x, trans='X')", ValueError, "trans must be"),
    ("spx.vstack([A, x])", TypeError, r"blocks\[1\]"),
    ("spx.linalg.cg(sla.aslinearoperator(S), x)", TypeError, "A is a .*cannot call Python"),
    ("spx.linalg.cg(A, x, M=lambda r: r)", TypeError, "M is a function"),
    ("spx.linalg.cg(A, x, M=sla.aslinearoperator(S))", TypeError, "M is a .*ilu0"),
    ("spx.linalg.cg(A, x, M=S)", NotImplementedError, "M is a matrix"),
    ("spx.linalg.cg(A, x, callback=print)", NotImplementedError, "callback"),
    ("spx.linalg.cg(A, x, x[:2])", ValueError, "x0 has the shape"),
    ("spx.linalg.cg(A, x[:2])", ValueError, "b has 2"),
    ("spx.linalg.cg(A, x, rtol=-1)", ValueError, "rtol"),
    ("spx.linalg.cg(A, x, maxiter=0)", ValueError, "maxiter"),
    ("spx.linalg.cg(A[:2], x)", ValueError, "A must be square"),
]


@pytest.mark.parametrize(("call", "builtin", "message"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_mistake(call, builtin, message):
    x = dense(4)
    a, v = spx.matrix(S), spx.array(x)
    with pytest.raises(builtin, match=message) as caught:
        eval(call, {"np": np, "sla": sla, "spx": spx, "S": S, "A": a, "x": x, "v": v})
        spx.synchronize()
    assert isinstance(caught.value, spx.Error)
    same(a @ v, S @ x)


def test_a_damaged_scipy_matrix_is_refused():
    for array, position, value in (("indices", 1, 99), ("indices", 0, -1), ("indptr", 2, 10**9), ("indptr", 4, -3)):
        s = sp.csr_array(S, copy=True)
        getattr(s, array)[position] = value
        with pytest.raises(spx.Error):
            spx.matrix(s)


def test_use_after_release():
    with spx.matrix(S) as a:
        alias = a.copy()
    with pytest.raises(spx.InvalidError, match="released"):
        a @ dense(4)
    same(alias, S)
    assert "not resident" in repr(a)


def public_calls():
    for owner in (spx, spx.linalg, spx.matrix(S), spx.array(dense(4)), spx.linalg.jacobi(S)):
        names = getattr(owner, "__all__", None) or [name for name in dir(type(owner)) if name[0] != "_"]
        for name in sorted(set(names) - {"connect", "disconnect", "save", "release", "to_torch", "torch", "mT"}):
            if inspect.isfunction(call := getattr(owner, name)) or inspect.ismethod(call):
                yield call


def test_any_argument_anywhere_works_or_raises_an_spx_error():
    odd = [None, -1, 2**70, float("nan"), "\udc80", (), (1, 2), object(), dense(4), np.ones((4, 4)), spx.matrix(S)]
    for call in public_calls():
        positional = [p for p in inspect.signature(call).parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        needed = sum(p.default is p.empty for p in positional)
        for given in itertools.product(odd, repeat=min(len(positional), 2)):
            try:
                with np.errstate(all="ignore"):
                    call(*given, *[dense(4)] * (needed - len(given)))
                spx.synchronize()
            except spx.Error:
                pass
            except Exception as error:
                pytest.fail(f"{call.__name__}{given!r} raised {error!r}")
