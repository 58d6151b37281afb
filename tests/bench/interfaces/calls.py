"""The Python package beside SciPy and NumPy, or beside CuPy on a GPU.

A call's parameters name its operands, which each side gets afresh and resident, so the first call includes planning.
Those that start with `host` are SciPy's and NumPy's on both sides.
"""

import functools
import importlib
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
import spx

from .rows import DTYPES, HALVES, SIZES, TOLERANCES, Choice, Row, difference, laplacian, race, random, scattered

Call = Callable[..., Any]

STEPS = {"rtol": 0, "maxiter": 10}
MOST_DENSE_ROWS = 3000


def peer_sddmm(A: Any, X: Any, Y: Any, sparse: Any) -> Any:
    coo = A.tocoo()
    return sparse.csr_array(((X[coo.row] * Y[coo.col]).sum(axis=1), A.indices, A.indptr), shape=A.shape)


def peer_prune(A: Any) -> Any:
    if hasattr(A, "get"):  # CuPy's eliminate_zeros also drops negative values
        coo = A.tocoo()
        kept = abs(coo.data) > 0.5
        return type(A)((coo.data[kept], (coo.row[kept], coo.col[kept])), A.shape)
    pruned = A.copy()
    pruned.data[abs(pruned.data) <= 0.5] = 0
    pruned.eliminate_zeros()
    return pruned


def assign(x: Any, key: Any, value: Any) -> Any:
    x[key] = value
    return x


def staying(method: str, argument: int) -> tuple[Call, Call]:
    """For a vector that spx would download, while the peer's stays where it is."""
    return lambda A: getattr(A, method)(argument, resident=True), lambda A: getattr(A, method)(argument)


# One call for both sides, or spx's and the peer's.
ANY_TYPE: dict[str, Call | tuple[Call, Call]] = {
    "A @ x": lambda A, x: A @ x,
    "A.T @ x": lambda A, x: A.T @ x,
    "x @ A": lambda A, x: x @ A,
    "A @ X": lambda A, X: A @ X,
    "A @ F": lambda A, F: A @ F,
    "X.T @ A": lambda A, X: X.T @ A,
    "A @ B": lambda A, B: A @ B,
    "A.T @ A": lambda A: A.T @ A,
    "sddmm": (lambda A, X, Y: spx.sddmm(A, X, Y, trans_v="T"), peer_sddmm),
    "A + B": lambda A, B: A + B,
    "A - A.T": lambda A: A - A.T,
    "A.multiply(B)": lambda A, B: A.multiply(B),
    "A.multiply(x)": lambda A, x: A.multiply(x),
    "2 * A": lambda A: 2 * A,
    "A / 2": lambda A: A / 2,
    "abs(A)": lambda A: abs(A),
    "A.power(2)": lambda A: A.power(2),
    "A.astype": lambda A: A.astype(np.complex64),
    "A.sum()": lambda A: A.sum(),
    "A.sum(0)": staying("sum", 0),
    "A.sum(1)": staying("sum", 1),
    "A.mean(1)": staying("mean", 1),
    "norm(A)": lambda A, linalg: linalg.norm(A),
    "A.count_nonzero()": lambda A: A.count_nonzero(),
    "A.diagonal()": staying("diagonal", 0),
    "A.diagonal(1)": staying("diagonal", 1),
    "tril": lambda A, sparse: sparse.tril(A),
    "vstack": lambda A, B, sparse: sparse.vstack([A, B]),
    "hstack": lambda A, B, sparse: sparse.hstack([A, B]),
    "prune": (lambda A: A.prune(0.5), peer_prune),
    "A[:half]": lambda A, half: A[:half],
    "A[:, :half]": lambda A, half: A[:, :half],
    "A[p]": lambda A, host_p: A[host_p],
    "A[:, p]": lambda A, host_p: A[:, host_p],
    "A[p, p]": lambda A, host_p: A[host_p, host_p],
    "A[3, 3]": lambda A: A[3, 3],
    "toarray": (lambda C: C.toarray(resident=True), lambda C: C.toarray()),
    "to sparse": (lambda D: spx.matrix(D), lambda D, sparse: sparse.csr_array(D)),
    "X + Y": lambda X, Y: X + Y,
    "X * x[:, None]": lambda X, column: X * column,
    "2 * X": lambda X: 2 * X,
    "X.sum(0)": lambda X: X.sum(axis=0),
    "X.sum(1)": lambda X: X.sum(axis=1),
    "x @ x": lambda x: x @ x,
    "X[p]": lambda X, host_p: X[host_p],
    "X[:half]": lambda X, half: X[:half].copy(),
    "X[:, 3]": lambda X: X[:, 3].copy(),
    "X[:, 3] = x": lambda X, x: assign(X, (slice(None), 3), x),
    "x[3] = 1": lambda x: assign(x, 3, 1),
}
REAL_TYPES: dict[str, Call | tuple[Call, Call]] = {
    "A.expm1()": lambda A: (A / 64).expm1(),
    "A.max(1)": staying("max", 1),
    "A > 0.5": lambda A: A > 0.5,
}
SCIPYS_TYPES: dict[str, Call | tuple[Call, Call]] = {
    "A @ host x": (lambda A, host_x: A @ host_x, lambda A, host_x, to: to.host(A @ to.dense(host_x))),
    "A @ host X": (lambda A, host_X: A @ host_X, lambda A, host_X, to: to.host(A @ to.dense(host_X))),
    "upload CSR": lambda host_A, to: to.sparse(host_A),
    "upload COO": lambda host_coo, to: to.sparse(host_coo),
    "upload X": lambda host_X, to: to.dense(host_X),
    "download CSR": (lambda A: A.to_scipy(), lambda A, to: to.host(A)),
    "download CSC": (lambda A: A.tocsc(), lambda A, to: to.host(A.tocsc())),
    "download X": (lambda X: X.numpy(), lambda X, to: to.host(X)),
    "spsolve_triangular": lambda L, x, linalg: linalg.spsolve_triangular(L, x),
    "spsolve_triangular X": lambda L, X, linalg: linalg.spsolve_triangular(L, X),
    "cg": lambda S, x, linalg: linalg.cg(S, x, **STEPS)[0],
    "bicgstab": lambda S, x, linalg: linalg.bicgstab(S, x, rtol=0, maxiter=3)[0],
    "gmres": lambda S, x, linalg: linalg.gmres(S, x, rtol=0, maxiter=1)[0],
}
ONLY_F64: dict[str, Call | tuple[Call, Call]] = {
    "minres": lambda S, x, linalg: linalg.minres(S, x, maxiter=10)[0],
    "cg with ic0": (
        lambda S, x: spx.linalg.cg(S, x, rtol=1e-11, M=spx.linalg.ic0(S))[0],
        lambda S, x, linalg, sparse: linalg.cg(S, x, rtol=1e-11, M=sparse.diags(1 / S.diagonal()))[0],
    ),
    "bicgstab with ilu0": (
        lambda A, x: spx.linalg.bicgstab(A, x, rtol=1e-11, M=spx.linalg.ilu0(A))[0],
        lambda A, x, linalg, sparse: linalg.bicgstab(A, x, rtol=1e-11, M=sparse.diags(1 / A.diagonal()))[0],
    ),
}


def calls_for(type: str) -> dict[str, Call | tuple[Call, Call]]:
    tables = [(ANY_TYPE, True), (REAL_TYPES, type[0] != "c"), (SCIPYS_TYPES, type in DTYPES), (ONLY_F64, type == "f64")]
    return {name: call for table, applies in tables if applies for name, call in table.items()}


def host_operands(rows: int, type: str) -> dict[str, Any]:
    dtype, rng = DTYPES.get(type, np.float32), np.random.default_rng(1)
    a, b = scattered(rows, dtype), scattered(rows, dtype, seed=2)
    x, X, Y = (random(rng, dtype, rows, *width) for width in ((), (16,), (16,)))
    for values in (a.data, b.data, x, X, Y):
        values[...] = values.astype(HALVES.get(type, dtype))
    coo, order, corner = a.tocoo(), rng.permutation(a.nnz), a[:MOST_DENSE_ROWS, :MOST_DENSE_ROWS]
    return {
        **{"A": a, "B": b, "L": sp.tril(a, format="csr"), "S": laplacian(a, 1), "C": corner, "D": corner.toarray()},
        **{"x": x, "column": x[:, None], "X": X, "Y": Y, "F": np.asfortranarray(X), "half": rows // 2},
        "coo": sp.coo_array((coo.data[order], (coo.row[order], coo.col[order])), a.shape),
        "p": rng.permutation(rows),
    }


def spx_side(type: str) -> Any:
    sparse, dense = (functools.partial(upload, dtype=type) for upload in (spx.matrix, spx.array))
    return types.SimpleNamespace(
        sparse=sparse, dense=dense, wait=spx.synchronize, modules={"sparse": spx, "linalg": spx.linalg}
    )


def peer_side(has_gpu: bool) -> Any:
    """In one process, an upload or a download is a copy."""
    package = "cupyx.scipy.sparse" if has_gpu else "scipy.sparse"
    modules = {"sparse": importlib.import_module(package), "linalg": importlib.import_module(f"{package}.linalg")}
    side = types.SimpleNamespace(modules=modules)
    if has_gpu:
        cupy = importlib.import_module("cupy")
        side.sparse = lambda a: getattr(modules["sparse"], f"{a.format}_matrix")(a).tocsr()
        side.dense, side.host, side.wait = cupy.array, lambda x: x.get(), cupy.cuda.get_current_stream().synchronize
    else:
        side.sparse = lambda a: a.tocsr(copy=True)
        side.dense, side.host, side.wait = np.array, lambda x: x.copy(), lambda: None
    return side


def bind(call: Call, side: Any, host: dict[str, Any]) -> Callable[[], Any]:
    def operand(name: str) -> Any:
        value = (host | side.modules | {"to": side})[name.removeprefix("host_")]
        if name.startswith("host_"):
            return value
        return side.sparse(value) if sp.issparse(value) else side.dense(value) if type(value) is np.ndarray else value

    def job() -> Any:
        result = call(*operands)
        side.wait()
        return result

    operands = [operand(name) for name in inspect.signature(call).parameters]
    side.wait()
    return job


def run(matrix: str, choice: Choice) -> Iterator[Row]:
    for type in choice.types:
        host, sides = host_operands(SIZES[matrix], type), (spx_side(type), peer_side(choice.has_gpu))
        for name, call in calls_for(type).items():
            if not choice.takes(name):
                continue
            row, pair = Row("python", name, type, matrix), call if isinstance(call, tuple) else (call, call)
            try:
                ours, theirs = (bind(spelling, side, host) for spelling, side in zip(pair, sides, strict=True))
                row.failure = difference(*race(row, ours, theirs, choice.seconds), TOLERANCES[type])
            except Exception as error:  # of either side; the other rows still count
                row.failure = f"FAILED: {error!r}"
            yield row
