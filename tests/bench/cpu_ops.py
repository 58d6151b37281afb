"""Times every op of the CPU backend beside SciPy or NumPy, on the same patterns, shapes and types.

python tests/bench/cpu_ops.py build/tests/bench/spx-bench [MATRIX.mtx...] [--ops LIST] [--cores 2]

spx-bench times and checks the spx side, through a daemon. Its latency is what counts here: one request at a
time, as SciPy is called. Without files, two generated matrices are used. The sides take turns, and each is given
its best round's median, since other load only ever adds time.
"""

import argparse
import csv
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import scipy.io
import scipy.sparse as sp

Job = Callable[[], Any]

# SciPy has no f16 matrices, so f32 stands in.
DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "f16": np.float32}

# As in ops/cases.c and ops/reference.h.
TOP_K, FACTOR, THRESHOLD, AGGREGATE_ROWS = 8, 1.5, 0.5, 8


class Operands:
    """A matrix with random values and a dominant diagonal, as spx-bench makes it, and what the ops need with it."""

    def __init__(self, path: Path, dtype: Any) -> None:
        self.rng, self.dtype = np.random.default_rng(0), dtype
        a = sp.csr_array(scipy.io.mmread(path))
        self.m, self.n = a.shape
        a.data = self.rng.uniform(-1, 1, a.nnz)
        if self.m == self.n:
            a = sp.csr_array(a + sp.diags_array(abs(a).sum(axis=1) + 1))
        self.a = a.astype(dtype)
        self.permutation = self.rng.permutation(self.m).astype(np.int32)

    def random(self, *shape: int, order: Any = "C") -> Any:
        return self.rng.uniform(-1, 1, shape).astype(self.dtype, order=order)

    def with_values(self, values: Any) -> Any:
        return sp.csr_array((values, self.a.indices, self.a.indptr), shape=self.a.shape)

    @functools.cached_property
    def rows(self) -> Any:
        return self.a.tocoo().row

    @functools.cached_property
    def shifted(self) -> Any:
        shifted = sp.csr_array((self.a.data.copy(), (self.a.indices + 1) % self.n, self.a.indptr), shape=self.a.shape)
        return shifted.sorted_indices()


def product(a: Any, b: Any) -> Any:
    """Sorted, like every result of spx."""
    c = a @ b
    c.sort_indices()
    return c


def galerkin(o: Operands) -> Job:
    columns = (np.arange(o.m)[:, None] // AGGREGATE_ROWS + [0, 1]).ravel().astype(np.int32)
    p = sp.csr_array((o.random(2 * o.m), columns, 2 * np.arange(o.m + 1, dtype=np.int32)))
    r = p.T.tocsr()
    return lambda: product(r, o.a @ p)


def spmm(o: Operands, width: int, order: str = "C") -> Job:
    return functools.partial(o.a.dot, o.random(o.n, width, order=order))


def sddmm(o: Operands, width: int, order: str = "C") -> Job:
    u, v, rows = o.random(o.m, width, order=order), o.random(o.n, width, order=order), o.rows
    return lambda: o.with_values(np.einsum("ij,ij->i", u[rows], v[o.a.indices]))


def assemble(o: Operands) -> Job:
    order = o.rng.permutation(o.a.nnz)
    coo = sp.coo_array((o.a.data[order], (o.rows[order], o.a.indices[order])), shape=o.a.shape)
    return functools.partial(sp.csr_array, coo)


def divide(a: Any, b: Any) -> Any:
    """On the intersection; SciPy's own quotient is dense."""
    return a.multiply(sp.csr_array((1 / b.data, b.indices, b.indptr), shape=b.shape))


def prune(a: Any) -> Any:
    out = a.copy()
    out.data[abs(out.data) <= THRESHOLD] = 0
    out.eliminate_zeros()
    return out


def topk(o: Operands) -> Any:
    order = np.lexsort((-o.a.data, o.rows))
    kept = np.sort(order[np.arange(o.a.nnz) - o.a.indptr[o.rows] < TOP_K])
    return sp.csr_array((o.a.data[kept], (o.rows[kept], o.a.indices[kept])), shape=o.a.shape)


def topk_dense(x: Any) -> Any:
    indices = np.argpartition(x, -TOP_K)[:, -TOP_K:]
    indices = np.take_along_axis(indices, np.argsort(-np.take_along_axis(x, indices, 1)), 1)
    return np.take_along_axis(x, indices, 1), indices


def jobs(o: Operands) -> dict[str, Callable[[], Job]]:
    """For each of spx-bench's rows, what makes its operands and gives the call to time."""
    a, m, n, nnz, random, bind, p = o.a, o.m, o.n, o.a.nnz, o.random, functools.partial, o.permutation
    half = a[: (m + 1) // 2]
    return {
        "spmv": lambda: bind(a.dot, random(n)),
        "spmv-transposed": lambda: bind(a.T.dot, random(m)),
        "spmv-few-values": lambda: bind(o.with_values(np.where(o.rows == a.indices, 4.0, -1.0)).dot, random(n)),
        "spmv-new-values": lambda: bind(lambda v, x: o.with_values(v) @ x, random(nnz), random(n)),
        "spmv-batch": lambda: spmm(o, 8, "F"),
        "spgemm": lambda: bind(product, a, a),
        "spgemm-aat": lambda: bind(product, half, half.T.tocsr()),
        "spgemm-rap": lambda: galerkin(o),
        "spgemm-known": lambda: bind(product, a, a),
        "spgemm-masked": lambda: bind(lambda mask: (a @ a).multiply(mask), a != 0),
        **{f"spmm-{width}": bind(spmm, o, width) for width in (3, 8, 20, 32, 100, 128)},
        "spmm-col-major": lambda: spmm(o, 32, "F"),
        "spmm-batch": lambda: bind(lambda batch: [a @ b for b in batch], random(4, n, 16)),
        "spmm-value-sets": lambda: bind(
            lambda sets, batch: [o.with_values(v) @ b for v, b in zip(sets, batch, strict=True)],
            random(4, nnz),
            random(4, n, 16),
        ),
        **{f"sddmm-{width}": bind(sddmm, o, width) for width in (3, 20, 32, 100, 128)},
        "sddmm-col-major": lambda: sddmm(o, 32, "F"),
        "add": lambda: bind(a.__add__, o.shifted),
        "sub": lambda: bind(a.__sub__, o.shifted),
        "mul": lambda: bind(a.multiply, o.shifted),
        "div": lambda: bind(divide, a, o.shifted),
        "add-one-pattern": lambda: bind(a.__add__, o.with_values(random(nnz))),
        "mul-one-pattern": lambda: bind(a.multiply, o.with_values(random(nnz))),
        "add-dense": lambda: bind(np.add, random(nnz), random(nnz), out=random(nnz)),
        "map-abs": lambda: a.__abs__,
        "map-square": lambda: bind(a.power, 2),
        "scale": lambda: bind(a.__mul__, FACTOR),
        "scale-sides": lambda: bind(
            lambda r, c: o.with_values(a.data * np.repeat(FACTOR * r, np.diff(a.indptr)) * c[a.indices]),
            random(m),
            random(n),
        ),
        "cast": lambda: bind(a.astype, np.float32),
        "copy": lambda: bind(np.copyto, random(nnz), random(nnz)),
        "reduce-sum": lambda: a.sum,
        "reduce-rows": lambda: bind(a.sum, axis=1),
        "reduce-cols": lambda: bind(a.sum, axis=0),
        "reduce-max": lambda: bind(a.max, axis=1),
        "transpose": lambda: a.tocsc,
        "assemble": lambda: assemble(o),
        "to_dense": lambda: bind(a.toarray, out=np.empty(a.shape, o.dtype)),
        "to_sparse": lambda: bind(sp.csr_array, a.toarray()),
        "to_dense-reorder": lambda: bind(np.asfortranarray, random(m, 16)),
        "indices": lambda: a.copy,
        "values": lambda: a.data.copy,
        "set_values": lambda: bind(lambda v: o.with_values(v.copy()), random(nnz)),
        "prune": lambda: bind(prune, a),
        "topk": lambda: bind(topk, o),
        "topk-dense": lambda: bind(topk_dense, random(m, 64)),
        "tril": lambda: bind(sp.tril, a, format="csr"),
        "triu": lambda: bind(sp.triu, a, format="csr"),
        "split_lu": lambda: lambda: (sp.tril(a, -1, "csr") + sp.eye_array(m, format="csr"), sp.triu(a, 0, "csr")),
        "diagonal": lambda: a.diagonal,
        "diagonal_positions": lambda: bind(lambda rows: np.flatnonzero(rows == a.indices), o.rows),
        "select-rows": lambda: bind(a.__getitem__, p),
        "select-both": lambda: lambda: a[p][:, p].sort_indices(),
        "stack-rows": lambda: bind(sp.vstack, [a, o.shifted], format="csr"),
        "stack-cols": lambda: bind(sp.hstack, [a, o.shifted], format="csr"),
        "fill": lambda: bind(random(nnz).fill, FACTOR),
        "reshape": lambda: random(m, 16).flatten,
        "axpby": lambda: bind(lambda x, y: np.add(y, FACTOR * x, out=y), random(nnz), random(nnz)),
        "dot": lambda: bind(np.dot, random(nnz), random(nnz)),
        "norm": lambda: bind(np.linalg.norm, random(nnz)),
        "gather": lambda: bind(np.take, random(m, 16), p, axis=0),
        "scatter": lambda: bind(random(m, 16).__setitem__, p, random(m, 16)),
    }


def median_seconds(job: Job, budget_s: float) -> float:
    job()
    seconds: list[float] = []
    while not seconds or sum(seconds) < budget_s * (3 if len(seconds) < 3 else 0.5):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def generate(folder: Path) -> list[Path]:
    """A 27-point stencil, and a matrix with skewed rows that is small enough to hold densely."""
    band, n, count = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(32, 32)), 8000, 200_000
    rng = np.random.default_rng(0)
    rows, cols = (n * rng.random(count) ** 3).astype(int), rng.integers(n, size=count)
    matrices = {
        "grid27-32": sp.kron(sp.kron(band, band, "coo"), band, "coo"),
        "skewed-8k": sp.coo_array((np.ones(count), (rows, cols)), shape=(n, n)),
    }
    for name, a in matrices.items():
        scipy.io.mmwrite(folder / f"{name}.mtx", a, field="pattern", symmetry="general")
    return [folder / f"{name}.mtx" for name in matrices]


def time_spx(args: argparse.Namespace, path: Path, folder: Path) -> list[dict[str, str]]:
    options = ["--backend", "cpu", "--ops", args.ops, "--seconds", str(args.seconds), "--out", folder]
    table = folder / "ops.tsv"
    table.unlink(missing_ok=True)
    # Or else the threads that worked out the expected result spin on a core while the daemon is being timed.
    environment = os.environ | {"GOMP_SPINCOUNT": "100"}
    command = [args.bench.resolve(), *options, path.resolve()]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t")) if table.exists() else []
    if not rows or run.returncode < 0:
        sys.exit(f"spx-bench measured nothing, or crashed:\n{run.stderr}")
    return rows


def time_round(args: argparse.Namespace, path: Path, folder: Path, makers: Any) -> dict[str, tuple[float, float]]:
    """Each row's microseconds in spx and in SciPy. They are NaN where spx failed."""
    times = {}
    for row in time_spx(args, path, folder):
        label = f"{row['op']:<18} {row['type']:<4} {row['matrix']:<17}"
        if row["failed"] == "1":
            print(label, row["notes"], flush=True)
            times[label] = np.nan, np.nan
        else:
            theirs = median_seconds(makers(row["type"])[row["op"]](), args.seconds)
            times[label] = float(row["latency_us"]), 1e6 * theirs
    return times


def compare(args: argparse.Namespace, path: Path, folder: Path) -> dict[str, float]:
    """Prints each row, and gives its speed-up, or NaN where spx failed in any round."""
    ratios, makers = {}, functools.cache(lambda name: jobs(Operands(path, DTYPES[name])))
    rounds = [time_round(args, path, folder, makers) for _ in range(args.rounds)]
    for label in rounds[0]:
        ours, theirs = np.min([times[label] for times in rounds], axis=0)
        ratios[label] = theirs / ours
        print(f"{label} {ours:10.1f} {theirs:10.1f} {ratios[label]:7.2f}x", flush=True)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="the built spx-bench")
    parser.add_argument("matrices", type=Path, nargs="*", help="Matrix Market files in coordinate form")
    parser.add_argument("--ops", default="*", help="shell patterns with commas between")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each timing")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    print(f"{len(os.sched_getaffinity(0))} cores, SciPy {scipy.__version__}, NumPy {np.__version__}\n")
    print(f"{'op':<18} type {'matrix':<17} {'spx us':>10} {'SciPy us':>10} speed-up")
    ratios: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for path in args.matrices or generate(Path(folder)):
            ratios |= compare(args, path, Path(folder))

    timed = {label: ratio for label, ratio in ratios.items() if ratio > 0}
    print(f"\n{len(ratios)} rows, {len(ratios) - len(timed)} failed, {sum(r < 1 for r in timed.values())} slower")
    if timed:
        worst = min(timed, key=timed.__getitem__)
        mean = statistics.geometric_mean(timed.values())
        print(f"geometric mean {mean:.2f}x; worst {timed[worst]:.2f}x, {' '.join(worst.split())}")
    return int(len(timed) < len(ratios))


if __name__ == "__main__":
    sys.exit(main())
