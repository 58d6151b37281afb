"""The real matrices of $SPX_CORPUS through the main ops, in double precision."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from arrays import Csr, widen
from products import after, sampled_product, sparse_product, sparse_times_dense
from structures import random_values

CORPUS = os.environ.get("SPX_CORPUS")
PATHS = sorted(Path(CORPUS).glob("real/*.mtx.gz")) if CORPUS else []
MOST_PRODUCTS = 1_500_000


def check_products(spx, rng, a: Csr, resident) -> None:
    dtype, (rows, cols) = a.values.dtype, a.shape
    x, u, v = (random_values(rng, shape, dtype) for shape in (cols, (rows, 8), (cols, 8)))
    y = sparse_times_dense(a, x)
    spx.check(y, "spmv", resident, x)
    spx.check(y, "spmv", resident, x, vendor=True)
    spx.check(sparse_times_dense(a, v), "spmm", resident, v)
    spx.check(sampled_product(a, u, v.T), "sddmm", resident, u, v, trans_b="transpose")


def check_with_adjoint(spx, rng, a: Csr, resident) -> None:
    """Evenly spaced rows of A times its adjoint; all of them where that is quick."""
    adjoint, x = after("conj_transpose", a), random_values(rng, a.shape[0], a.values.dtype)
    spx.check(adjoint, "transpose", resident, conjugate=True)
    spx.check(sparse_times_dense(adjoint, x), "spmv", resident, x, trans_a="conj_transpose")
    rows = np.arange(0, a.shape[0], 1 + (np.diff(adjoint.offsets) ** 2).sum() // MOST_PRODUCTS)
    wanted, part = sparse_product(a.moved(lambda m: m[rows]), adjoint), spx.make("select", resident, rows)
    spx.check(wanted, "spgemm", part, resident, trans_b="conj_transpose")
    if a.shape[0] == a.shape[1]:
        union = Csr.from_scipy(a.ones() + adjoint.ones())
        spx.check(union.with_values(a.at(union.keys) + adjoint.at(union.keys)), "add", resident, adjoint)


@pytest.mark.skipif(not CORPUS, reason="SPX_CORPUS is not set")
@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name.partition(".")[0])
def test_real_matrix(spx, rng, path):
    file = scipy.io.mmread(path, spmatrix=False)
    entries = file.row, file.col, widen(file.data)
    a, resident = Csr.from_entries(file.shape, *entries), spx.new()
    spx.check(a, "assemble", *entries, out=resident, format="coo", shape=a.shape)
    check_products(spx, rng, a, resident)
    check_with_adjoint(spx, rng, a, resident)
    spx.check(a.where(a.cols <= a.rows), "tril", resident)
    sums = sparse_times_dense(a, np.ones(a.shape[1], a.values.dtype))
    spx.check(sums, "reduce", resident, axis="row")
