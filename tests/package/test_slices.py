"""Slices and assignments to them, beside NumPy's."""

import pickle

import numpy as np
import pytest
import spx
from samples import dense, same, sparse


def some_keys(shape, count):
    rng = np.random.default_rng(len(shape))

    def part(extent):
        if rng.random() < 0.25:
            return int(rng.integers(-extent, extent))
        start, stop = (None if rng.random() < 0.5 else int(rng.integers(-extent - 2, extent + 2)) for _ in "ab")
        return slice(start, stop, [None, None, None, 2, -1, -3, 2**70][rng.integers(7)])

    for _ in range(count):
        key, gap = [part(extent) for extent in shape], rng.integers(2 * len(shape))
        yield (*key[:gap], ..., *key[gap + 1 :]) if gap < len(shape) else tuple(key)


def resident(host, by_column):
    return spx.array(np.ascontiguousarray(host.swapaxes(-1, -2))).mT if by_column else spx.array(host)


LAYOUTS = [((2500,), False), *((shape, by) for shape in ((1100, 5), (9, 70), (3, 10, 12)) for by in (False, True))]


@pytest.mark.parametrize("dtype", ["f2", "f8", "c16"])
@pytest.mark.parametrize(("shape", "by_column"), LAYOUTS, ids=str)
def test_arrays(shape, by_column, dtype):
    host = dense(*shape, dtype=dtype)
    x, rng = resident(host, by_column), np.random.default_rng(0)
    for turn, key in enumerate(some_keys(shape, 40)):
        picked = host[key]
        assert np.array_equal(x[key].numpy(), picked), key
        spread = [1 if rng.random() < 0.2 else n for n in picked.shape[turn % 3 :]]
        value = rng.uniform(size=spread).astype(dtype)
        x[key], host[key] = resident(value, value.ndim > 1 and turn % 2) if value.ndim else value, value
        assert np.array_equal(x.numpy(), host), key


@pytest.mark.parametrize("is_transposed", [False, True])
def test_matrices(is_transposed):
    s = sparse(60, 45)
    a, full = (spx.matrix(s).T, s.T.toarray()) if is_transposed else (spx.matrix(s), s.toarray())
    for key in some_keys(full.shape, 150):
        part = a[key]
        if isinstance(part, spx.Matrix):
            assert part.nnz == np.count_nonzero(full[key]), key
            part = part.to_scipy().toarray().reshape(full[key].shape)
        assert np.array_equal(part, full[key]), key


@pytest.mark.parametrize("key", [np.s_[1:3], np.s_[:, 2], np.array([3, 0])], ids=str)
def test_an_assignment_reaches_no_other_array(key):
    host = dense(4, 5)
    x = spx.array(host)
    for derive in (lambda x: x.copy(), lambda x: x.T, lambda x: x[:], lambda x: x.reshape(20), lambda x: x * 1):
        other, expected = derive(x), derive(host).copy()
        x[key] = host[key] = host[key] + 1
        same(other, expected)
        same(x, host)


def test_an_assignment_ends_being_published():
    host = dense(6)
    x = spx.array(host).publish("assigned", volatile=True)
    x[2] = 5
    assert x.name is None
    same(pickle.loads(pickle.dumps(x)), [*host[:2], 5, *host[3:]])
    same(spx.open("assigned"), host)


def test_an_array_may_be_assigned_to_itself():
    host = dense(3000)
    x = spx.array(host)
    x[::-1] = x
    same(x, host[::-1])


def test_a_value_that_does_not_fit_is_named():
    x = spx.zeros((4, 5))
    with pytest.raises(spx.ShapeError, match=r"value has the shape \(3,\), but the index picks \(4,\)"):
        x[:, 1] = dense(3)


@pytest.mark.parametrize("write", ["M[1][2] = 5", "M.T[0] = 5", "M[:2][1:] += 5", "M.reshape(9)[4] = 5"])
def test_an_assignment_that_would_be_lost_raises(write):
    with pytest.raises(spx.ReadOnlyError, match="copy"):
        exec(write, {"M": spx.zeros((3, 3))})


def test_an_array_with_one_holder_takes_assignments():
    x, held = spx.zeros(3), [spx.zeros(3)]
    for _ in range(20):  # so that the interpreter has specialised the statements
        x[0] = held[0][0] = 1
        x.__setitem__(1, 2)
        held[0][[1, -1]] = 2
    assert (x.numpy().tolist(), held[0].numpy().tolist()) == ([1, 2, 0], [1, 2, 2])
