"""Times reading and writing a large Matrix Market file, beside SciPy, and checks what spx wrote.

python tests/bench/files.py build/tests/io/io-copy [--megabytes 500] [--repeats 3]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy
import scipy.io
import scipy.sparse

ROWS = 2_000_000
BYTES_PER_ENTRY = 36.4


def generate(megabytes: float) -> scipy.sparse.coo_array:
    """Random entries in row order, with values that need all their digits."""
    rng = np.random.default_rng(0)
    count = int(megabytes * 1e6 / BYTES_PER_ENTRY)
    rows = np.sort(rng.integers(ROWS, size=count, dtype=np.int32))
    cols = rng.integers(ROWS, size=count, dtype=np.int32)
    return scipy.sparse.coo_array((rng.standard_normal(count), (rows, cols)), shape=(ROWS, ROWS))


def time_spx(driver: Path, source: Path, target: Path) -> dict[str, float]:
    run = subprocess.run([driver, source, target], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr)
    seconds: dict[str, float] = json.loads(run.stderr)
    return seconds


def time_scipy(source: Path, target: Path) -> dict[str, float]:
    start = time.perf_counter()
    matrix = scipy.io.mmread(source)
    read = time.perf_counter()
    scipy.io.mmwrite(target, matrix, symmetry="general")
    return {"read": read - start, "write": time.perf_counter() - read}


def same_entries(a: scipy.sparse.coo_array, b: scipy.sparse.coo_array) -> bool:
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for name in ("shape", "row", "col", "data"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, help="the built tests/io/io-copy")
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    matrix = generate(args.megabytes)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.mtx"), Path(folder, "out.mtx")
        scipy.io.mmwrite(source, matrix, symmetry="general")
        for _ in range(args.repeats):
            target.unlink(missing_ok=True)
            theirs.append(time_scipy(source, target))
            target.unlink()
            ours.append(time_spx(args.driver.resolve(), source, target))
        if not same_entries(matrix, scipy.io.mmread(target)):
            sys.exit("spx wrote other entries than it read")
        size = source.stat().st_size / 1e6

    cores = len(os.sched_getaffinity(0))
    print(f"{size:.0f} MB, {matrix.nnz} entries, {cores} cores, SciPy {scipy.__version__}, best of {args.repeats}\n")
    print("| Step | spx (s) | SciPy (s) | Speed-up |\n|---|---|---|---|")
    for step in ("read", "write"):
        spx_s, scipy_s = (min(run[step] for run in runs) for runs in (ours, theirs))
        print(f"| {step} | {spx_s:.3f} | {scipy_s:.3f} | {scipy_s / spx_s:.2f}x |")


if __name__ == "__main__":
    main()
