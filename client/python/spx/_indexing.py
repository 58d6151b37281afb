"""NumPy's and SciPy's ways of indexing, as slices, gathers and selections in the daemon."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, _host, _operands
from ._errors import BoundsError, ShapeError
from ._host import NDArray

if TYPE_CHECKING:
    from ._array import Array
    from ._matrix import Matrix

_WHOLE = slice(None)


def _is_everything(key: Any) -> bool:
    return key is ... or (isinstance(key, slice) and all(part is None for part in (key.start, key.stop, key.step)))


def positions(name: str, key: Any, extent: int) -> NDArray:
    """What an integer, a slice, a mask or an array of indices picks along one axis, in the key's own shape."""
    dtype = np.int32 if extent < 2**31 else np.int64
    if isinstance(key, slice):
        try:
            span = range(extent)[key]
        except (TypeError, ValueError) as error:
            raise BoundsError(f"{name}: {error}") from None
        return np.arange(span.start, span.stop, span.step, dtype=dtype) if len(span) > 1 else np.array(span, dtype)
    if type(key) is int and -extent <= key < extent:
        return np.array(key % extent, dtype)
    array = _host.dense(name, key)
    if array.dtype == bool:
        if array.shape != (extent,):
            raise BoundsError(f"{name} is a mask of the shape {array.shape}, for an axis of {extent}")
        return np.flatnonzero(array)
    if not array.size:
        return array.astype(dtype)
    if array.dtype.kind not in "iu":
        raise BoundsError(f"{name} must hold integers or booleans, not {array.dtype}")
    if array.dtype == dtype == np.int32 and array.view(np.uint32).max() < extent:  # where a negative one is large
        return array
    if array.dtype == np.int64 != dtype and array.flags.c_contiguous and array.flags.aligned:
        narrow = np.empty(array.shape, dtype)
        if _core.narrow_indices(narrow, array, extent):
            return narrow
    least, most = int(array.min()), int(array.max())
    if least < -extent or most >= extent:
        raise BoundsError(f"{name} {most if most >= extent else least} is out of range for an axis of {extent}")
    array = array.astype(dtype, copy=False)
    return np.where(array < 0, array + extent, array) if least < 0 else array


def _is_integer(key: Any) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def _for_every_axis(keys: tuple[Any, ...], ndim: int) -> tuple[Any, ...]:
    gap = next((place for place, part in enumerate(keys) if part is ...), len(keys))
    before, after = keys[:gap], keys[gap + 1 :]
    return *before, *(ndim - len(before) - len(after)) * (_WHOLE,), *after


def _ranges(shape: tuple[int, ...], key: Any) -> dict[str, tuple[int, ...]] | None:
    """The options of slice and paste; or None, unless the key is a sound one of integers, slices and `...`."""
    keys = key if type(key) is tuple else (key,)
    if len(keys) != len(shape):
        keys = _for_every_axis(keys, len(shape))
    if len(keys) != len(shape) or not keys:
        return None
    start, count, step, has_gap = [], [], [], False
    for axis, part in enumerate(keys):
        extent = shape[axis]
        if part is ... and not has_gap:
            part, has_gap = _WHOLE, True
        if type(part) is slice:
            try:
                span = range(extent)[part]
            except (TypeError, ValueError):
                return None
            first, places, stride = span.start, len(span), span.step if len(span) > 1 else 1
        elif (type(part) is int or isinstance(part, np.integer)) and -extent <= part < extent:
            first, places, stride = int(part) % extent, 1, 0
        else:
            return None
        start.append(first)
        count.append(places)
        step.append(stride)
    return {"start": tuple(start), "shape": tuple(count), "step": tuple(step)}


def _is_whole(shape: tuple[int, ...], ranges: dict[str, tuple[int, ...]]) -> bool:
    return ranges["shape"] == shape and ranges["step"] == (1,) * len(shape)


def _resident(picked: NDArray) -> Array:
    return _operands.upload("index", picked.ravel())


# Matrices


def _entries(a: Matrix, rows: NDArray, columns: NDArray) -> Any:
    picked: Array = _core.submit("pick", ..., a, _resident(rows), _resident(columns))
    return picked.numpy().reshape(rows.shape)[()]


def index_matrix(a: Matrix, key: Any) -> Any:
    ranges = _ranges(a.shape, key)
    if ranges and any(ranges["step"]):
        return a._op("slice", **ranges)
    keys = key if isinstance(key, tuple) else (key, ...)
    keys = (*keys, ...) if len(keys) == 1 else keys
    if len(keys) != 2:
        raise BoundsError(f"a matrix takes one or two indices, not {len(keys)}")
    rows, columns = (
        None if _is_everything(part) else positions(name, part, extent)
        for name, part, extent in zip(("row index", "column index"), keys, a.shape, strict=True)
    )
    has_slice = any(isinstance(part, slice) or part is ... for part in keys)
    if rows is not None and columns is not None and not has_slice:
        is_outer = rows.shape[1:] == (1,) and columns.shape in ((columns.size,), (1, columns.size))
        if not is_outer:
            try:
                pairs = np.broadcast_arrays(rows, columns)
            except ValueError:
                raise BoundsError(f"the indices have the shapes {rows.shape} and {columns.shape}") from None
            return _entries(a, *pairs)
    elif any(picked is not None and picked.ndim > 1 for picked in (rows, columns)):
        raise BoundsError("an index beside a slice must have one dimension")
    return a._op("select", *(None if picked is None else _resident(picked) for picked in (rows, columns)))


# Arrays


def _picks_by_axis(x: Array, key: Any) -> dict[int, NDArray] | None:
    """What is picked along each axis that is not taken whole; or None, if NumPy would not index them one by one."""
    keys = [
        np.array(part) if type(part) is list and all(type(i) is int for i in part) else part
        for part in (key if isinstance(key, tuple) else (key,))
    ]
    others = [part for part in keys if not isinstance(part, slice) and not _is_integer(part)]
    if not len(keys) <= x.ndim <= 2 or len(others) > 1:
        return None
    if others and not (isinstance(others[0], np.ndarray) and others[0].ndim == 1):
        return None
    return {axis: positions("index", part, x.shape[axis]) for axis, part in enumerate(keys) if not _is_everything(part)}


def _picked_shape(x: Array, picks: dict[int, NDArray]) -> tuple[int, ...]:
    return tuple(n for axis, extent in enumerate(x.shape) for n in (picks[axis].shape if axis in picks else (extent,)))


def _flat_positions(x: Array, key: Any) -> NDArray:
    """Where the picked elements lie in C order. NumPy works it out, on grids that take no memory."""
    key = tuple(
        np.asarray(part) if isinstance(part, _core.Resident) else part
        for part in (key if isinstance(key, tuple) else (key,))
    )
    try:
        flat: NDArray = np.zeros_like(np.broadcast_to(np.int64(0), x.shape)[key])
        for grid, extent in zip(np.indices(x.shape, sparse=True), x.shape, strict=True):
            flat = flat * extent + np.broadcast_to(grid, x.shape)[key]
    except (IndexError, TypeError, ValueError) as error:
        raise BoundsError(f"index: {error}") from None
    return np.asarray(flat)


def _is_resident_index(x: Array, key: Any) -> bool:
    return isinstance(key, _core.Resident) and len(key.shape) == 1 and x.ndim in (1, 2)


def _leading(x: Array, axis: int) -> Array:
    """The daemon gathers and scatters rows, and a transpose moves nothing."""
    return x.mT if axis and x.ndim == 2 else x


def _reshaped(x: Array, shape: tuple[int, ...], order: str = "row") -> Array:
    """For a vector, or a matrix with one row or column, whose memory is the same in either order."""
    return x if x.shape == shape else x._op("reshape", shape=shape, order=order)


def index_array(x: Array, key: Any) -> Array:
    if ranges := _ranges(x.shape, key):
        return x if _is_whole(x.shape, ranges) else x._op("slice", **ranges)
    if _is_resident_index(x, key):
        return x._op("gather", key)
    picks = _picks_by_axis(x, key)
    if picks is None:
        flat = _flat_positions(x, key)
        return _reshaped(x.ravel()._op("gather", _resident(flat)), flat.shape)
    picked = x
    for axis in sorted(picks, key=lambda axis: picks[axis].size / (x.shape[axis] or 1)):
        picked = _leading(_leading(picked, axis)._op("gather", _resident(picks[axis])), axis)
    return _reshaped(picked, _picked_shape(x, picks))


def _fail_shape(values: Array, shape: tuple[int, ...]) -> NoReturn:
    raise ShapeError(f"value has the shape {values.shape}, but the index picks {shape}") from None


def _spread(value: Any, shape: tuple[int, ...], like: Array) -> Array:
    if type(value) in (int, float) and like.dtype.kind != "i":
        return _operands.filled(shape, float(value), like.dtype)
    values = _operands.dense("value", value, like.dtype)
    if values.shape == shape:
        return values
    try:
        sources = np.broadcast_to(np.arange(values.size).reshape(values.shape), shape)
    except ValueError:
        _fail_shape(values, shape)
    return _reshaped(values.ravel()._op("gather", _resident(sources)), shape)


def _scatter(x: Array, rows: Array, values: Array) -> Array:
    values = _reshaped(values, (*rows.shape, *x.shape[1:]), x._order)._in_order(x._order)
    changed: Array = _core.submit("scatter", x, values, rows, keep=True)
    return changed


def _paste(x: Array, ranges: dict[str, tuple[int, ...]], value: Any) -> Array:
    if isinstance(value, type(x)) and value._type == x._type:
        values = value
    elif type(value) in (int, float) and x._type not in _host.INDEX_TYPES:
        filled: Array = _core.submit("paste", x, None, alpha=float(value), keep=True, **ranges)
        return filled
    else:
        values = _operands.dense("value", value, x.dtype)
    try:
        changed: Array = _core.submit("paste", x, values, keep=True, **ranges)
    except ShapeError:
        shape = tuple(n for n, step in zip(ranges["shape"], ranges["step"], strict=True) if step)
        if any(own not in (1, n) for own, n in zip(values.shape[::-1], (*shape[::-1], 1, 1, 1), strict=False)):
            _fail_shape(values, shape)
        raise
    return changed


def assign_array(x: Array, key: Any, value: Any) -> Array:
    """x itself, if it could be changed in place; or else x with the picked elements replaced."""
    if ranges := _ranges(x.shape, key):
        return _paste(x, ranges, value)
    if _is_resident_index(x, key):
        return _scatter(x, key, _spread(value, (*key.shape, *x.shape[1:]), x))
    picks = _picks_by_axis(x, key)
    if picks is None or len(picks) > 1:
        flat = _flat_positions(x, key)
        return _reshaped(_scatter(x.ravel(), _resident(flat), _spread(value, flat.shape, x).ravel()), x.shape)
    values = _spread(value, _picked_shape(x, picks), x)
    if not picks:
        return values
    ((axis, picked),) = picks.items()
    return _leading(_scatter(_leading(x, axis), _resident(picked), _leading(values, axis)), axis)
