"""What a result must be: the very same values, or values within a bound that the type and the terms give."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from arrays import Csr, Dense, real_type, widen, working_type
from wire import Client, Resident

ROUNDINGS = 8  # beside those of the sum: complex products, alpha, beta, and the reference's own


@dataclass
class Near:
    """`exact`, in double precision, is a sum of `terms` terms whose magnitudes add up to `magnitude`."""

    exact: Csr | Dense
    dtype: np.dtype
    magnitude: Any
    terms: Any = 1

    def bound(self) -> np.ndarray:
        """In single precision the worst case would hide a lost term, so errors are taken to have random signs.
        In double it hides none, and real data comes near it, here and in the reference's own sum."""
        stored, working = ml_dtypes.finfo(self.dtype), np.finfo(working_type(self.dtype))
        growth = self.terms if working.bits == 64 else np.sqrt(self.terms)
        summing = (ROUNDINGS + growth) * float(working.eps) / 2 * self.magnitude
        return summing + float(stored.eps) / 2 * abs(self.exact.values) + float(stored.smallest_subnormal)


def same_values(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The same bits, except that any NaN is as good as another."""
    if got.dtype.kind == "c":
        return same_values(got.real, wanted.real) & same_values(got.imag, wanted.imag)
    same = got.view(f"u{got.itemsize}") == wanted.view(f"u{got.itemsize}")
    return same if same.all() else same | ((got != got) & (wanted != wanted))


def near_values(got: np.ndarray, wanted: Near) -> np.ndarray:
    """Which parts of a complex value are NaN or infinite depends on how a product is arranged."""
    exact = wanted.exact.values
    near = (abs(widen(got) - exact) <= wanted.bound()) & np.isfinite(exact) & np.isfinite(got)
    if near.all():
        return near
    if got.dtype.kind == "c":
        return near | (~np.isfinite(got) & ~np.isfinite(exact))
    return near | same_values(got, exact.astype(real_type(got.dtype)))


def assert_all(good: np.ndarray, what: str, got: np.ndarray, wanted: np.ndarray) -> None:
    if not good.all():
        bad = [tuple(map(int, at)) for at in np.argwhere(~good)[:5]]
        lines = (f"  at {at}: {got[at]}, but should be {wanted[at]}" for at in bad)
        raise AssertionError("\n".join([f"{what}: {np.count_nonzero(~good)} of {good.size} are wrong", *lines]))


def model_of(wanted: Near | Csr | Dense | np.ndarray) -> tuple[Csr | Dense, np.dtype]:
    if isinstance(wanted, Near):
        return wanted.exact, wanted.dtype
    model = wanted if isinstance(wanted, Csr | Dense) else Dense(np.asarray(wanted))
    return model, model.values.dtype


def assert_result(got: Csr | Dense, wanted: Near | Csr | Dense | np.ndarray, what: str = "") -> None:
    model, dtype = model_of(wanted)
    found, right = (type(got), got.shape, got.values.dtype), (type(model), model.shape, dtype)
    assert found == right, f"{what}: the result is {found}, but should be {right}"
    if isinstance(got, Csr):
        assert_all(got.offsets == model.offsets, f"{what}: offsets", got.offsets, model.offsets)
        assert_all(got.cols == model.cols, f"{what}: columns", got.cols, model.cols)
    elif len(got.shape) > 1:
        assert got.order == model.order, f"{what}: the order is {got.order}, but should be {model.order}"
    good = near_values(got.values, wanted) if isinstance(wanted, Near) else same_values(got.values, model.values)
    assert_all(good, f"{what}: values", got.values, model.values)


def garbage(shape: tuple[int, ...], dtype: np.dtype, order: str = "row") -> Dense:
    """NaN, or a negative integer."""
    return Dense.from_memory(np.full(int(np.prod(shape)) * dtype.itemsize, 0xFF, np.uint8).view(dtype), shape, order)


class Checker(Client):
    checks = 0

    def check(self, wanted: Any, op: str, *inputs: Any, out: Resident | None = None, **options: Any) -> None:
        """Runs an op and compares. Every other dense result overwrites garbage, none of which may be left."""
        model, dtype = model_of(wanted)
        self.checks += 1
        if not out and isinstance(model, Dense) and self.checks % 2:
            out = self.put(garbage(model.shape, dtype, model.order))
        described = [x.meta if isinstance(x, Dense) else getattr(x, "shape", x) for x in inputs]
        assert_result(self.get(self.make(op, *inputs, out=out, **options)), wanted, f"{op} {described} {options}")
