"""CuPy's side of two benchmark rows. Prints the median seconds of a job, or why there are none.

python3 cupy_peer.py upload|query FOLDER
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

TOP_K = 8

try:
    np, host, cupy, device = map(importlib.import_module, ("numpy", "scipy.sparse", "cupy", "cupyx.scipy.sparse"))
except ImportError as error:
    print(f"{error.name} is not installed")
    sys.exit()


def load(folder: Path, index: int) -> Any:
    *arrays, shape = (np.load(folder / f"{index}-{name}.npy") for name in ("values", "columns", "offsets", "shape"))
    return host.csr_matrix(tuple(arrays), shape=tuple(shape))


def median_seconds(job: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats + 1):
        result = None  # returns its memory to the pool
        start = time.perf_counter()
        result = job()
        cupy.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), result


def upload(folder: Path) -> tuple[float, bool]:
    a = load(folder, 0)
    seconds, resident = median_seconds(lambda: device.csr_matrix(a), 7)
    return seconds, np.array_equal(resident.data.get(), a.data) and np.array_equal(resident.indices.get(), a.indices)


def query(folder: Path) -> tuple[float, bool]:
    terms, index = load(folder, 0), load(folder, 1)
    resident_terms, resident_index = device.csr_matrix(terms), device.csr_matrix(index)

    def search() -> tuple[Any, Any]:
        scores = resident_terms @ resident_index
        best = cupy.argsort(scores.data)[-TOP_K:]
        return scores.data[best], scores.indices[best]

    seconds, (scores, _) = median_seconds(search, 51)
    return seconds, np.allclose(scores.get(), np.sort((terms @ index).data)[-TOP_K:], rtol=1e-4)


if __name__ == "__main__":
    median, is_right = {"upload": upload, "query": query}[sys.argv[1]](Path(sys.argv[2]))
    print(median if is_right else "its result is wrong")
