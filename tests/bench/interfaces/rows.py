"""What every interface's benchmark shares: the inputs, the timing, the check and the row of results."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import scipy.sparse as sp

Job = Callable[[], Any]

SIZES = {"tiny": 100, "medium": 10_000, "large": 300_000}
DTYPES = {"f64": np.float64, "f32": np.float32, "c128": np.complex128, "c64": np.complex64}
HALVES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}  # SciPy has neither, so it gets their values in f32
TOLERANCES = {"f64": 1e-8, "c128": 1e-8, "f32": 2e-3, "c64": 2e-3, "f16": 5e-3, "bf16": 3e-2}
ROUNDS = 3


@dataclasses.dataclass
class Row:
    """A time is NaN where it was not measured."""

    interface: str
    op: str
    type: str
    matrix: str
    spx_us: float = math.nan
    first_us: float = math.nan
    peer_us: float = math.nan
    peer_first_us: float = math.nan
    failure: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_us / self.spx_us

    def __str__(self) -> str:
        label = f"{self.interface:<7} {self.op:<26} {self.type:<4} {self.matrix:<6}"
        times = f"{self.spx_us:10.1f} {self.peer_us:10.1f} {self.ratio:7.2f}x"
        first = f"{self.first_us:10.0f} {self.peer_first_us / self.first_us:7.2f}x"
        return f"{label} {self.failure or f'{times} {first}'}"


@dataclasses.dataclass
class Choice:
    """What to run."""

    takes: Callable[[str], bool]
    types: list[str]
    seconds: float
    has_gpu: bool


def random(rng: np.random.Generator, dtype: Any, *shape: int) -> Any:
    real = rng.uniform(-1, 1, shape)
    return (real + 1j * rng.uniform(-1, 1, shape) if np.dtype(dtype).kind == "c" else real).astype(dtype)


def scattered(rows: int, dtype: Any = np.float64, seed: int = 0) -> Any:
    """Row lengths are geometric, with a mean of 10. Most columns lie near the dominant diagonal, and some anywhere."""
    rng = np.random.default_rng(seed)
    row = np.repeat(np.arange(rows), rng.geometric(0.1, rows))
    column = (row + 40 * rng.standard_cauchy(row.size)).astype(np.int64) % rows
    a = sp.csr_array((random(rng, dtype, row.size), (row.astype(np.int32), column.astype(np.int32))), (rows, rows))
    return sp.csr_array(a + sp.diags_array(abs(a).sum(axis=1) + 1), dtype=dtype)


def laplacian(a: Any, shift: float) -> Any:
    weights = abs(a + a.T)
    return sp.csr_array(sp.diags_array(weights.sum(axis=1) + shift) - weights, dtype=a.dtype)


def timed(job: Job) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return 1e6 * (time.perf_counter() - start), result


def settle() -> None:
    """BLAS's threads spin for a while after a call, on the cores that the other side is about to need."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.002)
        if time.process_time() - used < 0.0005:
            return


def median_us(job: Job, seconds: float) -> float:
    """Each result lives until the next is made, as in a loop of `y = A @ x`."""
    settle()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        microseconds, _result = timed(job)
        times.append(microseconds)
    return statistics.median(times)


def race(row: Row, ours: Job, theirs: Job, seconds: float) -> tuple[Any, Any]:
    """Fills in the times, and gives the first results. Each side gets its best round, since load only adds time."""
    (row.first_us, result), (row.peer_first_us, expected) = timed(ours), timed(theirs)
    rounds = ROUNDS if row.first_us + row.peer_first_us < 3e5 else 1
    medians = [[median_us(job, seconds / ROUNDS) for job in (ours, theirs)] for _ in range(rounds)]
    row.spx_us, row.peer_us = np.min(medians, axis=0).tolist()
    return result, expected


def on_host(x: Any) -> Any:
    """Of spx, CuPy or PyTorch."""
    for method in ("to_scipy", "get", "cpu"):
        x = getattr(x, method)() if hasattr(x, method) else x
    return x if sp.issparse(x) else np.asarray(x)


def have_one_pattern(a: Any, b: Any) -> bool:
    are_csr = all(sp.issparse(x) and x.format == "csr" for x in (a, b))
    return (
        are_csr and a.shape == b.shape and np.array_equal(a.indptr, b.indptr) and np.array_equal(a.indices, b.indices)
    )


def difference(result: Any, expected: Any, tolerance: float) -> str:
    """Is empty if they agree."""
    result, expected = on_host(result), on_host(expected)
    with np.errstate(over="ignore"):  # a sum may be past the range of f16
        if result.shape == () and result == expected.astype(result.dtype):
            return ""
    if have_one_pattern(result, expected):
        result, expected = result.data, expected.data
    wide = np.complex128 if "c" in (result.dtype.kind, expected.dtype.kind) else np.float64
    a, b = result.astype(wide, copy=False), expected.astype(wide, copy=False)
    if not sp.issparse(a) or not sp.issparse(b):
        a, b = ((x.toarray() if sp.issparse(x) else x).squeeze() for x in (a, b))
    if a.shape != b.shape:
        return f"WRONG: the shape is {a.shape}, and not {b.shape}"
    error, size = (np.linalg.norm(x.data if sp.issparse(x) else x) for x in (a - b, b))
    return "" if error <= tolerance * size else f"WRONG: off by {error:.2g} in {size:.2g}"
