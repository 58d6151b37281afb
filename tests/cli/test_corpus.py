"""The public files under $SPX_CORPUS, beside SciPy."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

CORPUS = os.environ.get("SPX_CORPUS")
REFUSED = ("invalid_", "overflow_", "longdouble_")
READ_DESPITE_THE_NAME = "overflow_value_gt_int32.mtx"
VECTOR = [101, 202, 0, 404]  # in each vector file, which SciPy does not read


def files(folder):
    if not CORPUS:
        return [pytest.param(None, marks=pytest.mark.skip(reason="SPX_CORPUS is not set"))]
    paths = sorted(Path(CORPUS, folder).resolve().glob("*.mtx*"))
    assert paths, f"{CORPUS}/{folder} holds no matrices"
    return [pytest.param(path, id=path.name) for path in paths]


def elements(a):
    return a.toarray() if sp.issparse(a) else a


@pytest.mark.parametrize("path", files("real"))
def test_spmv_agrees_with_scipy(cli, path):
    a = sp.csr_array(scipy.io.mmread(path))
    for flags, matrix in (([], a), (["--transpose"], a.T)):
        x = np.random.default_rng(1).uniform(-1, 1, matrix.shape[1])
        y = cli("spmv", path, x, *flags)
        # The bound on rounding in a sum of that many products, in any order, for each of the two results.
        bound = 2 * (np.diff(matrix.tocsr().indptr) + 2) * np.finfo("f8").eps * (abs(matrix) @ abs(x))
        assert y.shape == bound.shape and y.dtype == np.result_type(a.dtype, "f8")
        assert (abs(y - matrix @ x) <= bound).all()


@pytest.mark.parametrize("path", files("format"))
def test_format_is_read_or_refused(cli, path):
    if path.name.startswith(REFUSED) and path.name != READ_DESPITE_THE_NAME:
        assert f"{path.name}: line " in cli.fail("convert", path)
    elif path.name.startswith("vector_"):
        np.testing.assert_array_equal(elements(cli("convert", path)).ravel(), VECTOR)
    else:
        result, expected = cli("convert", path), scipy.io.mmread(path)
        assert sp.issparse(result) == sp.issparse(expected)
        np.testing.assert_array_equal(elements(result), elements(expected))
