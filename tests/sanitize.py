"""Runs the CUDA tests under compute-sanitizer: run sanitize [TOOL...] [SUITE:CASE...]

An empty CASE is the whole suite, and in a pytest suite it is an expression for -k. The logs stay in SPX_LOGS,
or in a new folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

TOOLS = ["memcheck", "initcheck", "racecheck"]
CASES = [
    *(f"ops-cuda:{case}" for case in ("worked", "awkward", "rules", "formats", "solves")),
    # A daemon for each of the larger samples, since racecheck keeps tens of gigabytes from one to the next.
    *(f"ops-cuda:{sample}" for sample in ("banded", "mesh", "skewed", "tall", "graph", "ramp")),
    *(f"daemon-cuda:{case}" for case in ("grouping", "spgemm")),
    "python:(test_ilu0 or test_every_triangle or huge_row) and (skewed or graph or ladder or hubs)",
    "python:every_method",
    "python:(test_new_values and f64 and not scattered) or (test_dense_reduce and f32)",
    "python:test_long_even_rows and (f32 or f64-17)",
    "python:test_spmv_layouts and (f32 or company)",
]
# racecheck is a hundred times as slow, so it takes each method and preconditioner in one type, by turns.
RACE_SOLVES = " or ".join(
    f"-{method}-{precond}-{('f32', 'f64', 'c64', 'c128')[(m + p) % 4]}"
    for m, method in enumerate(("cg", "bicgstab", "gmres", "minres"))
    for p, precond in enumerate(("none", "jacobi", "ilu0", "ic0"))
)


def sanitize(tool: str, case: str, folder: Path) -> bool:
    suite, name = case.split(":")
    log, began = folder / f"{tool}-{suite}-{name.replace(' ', '_')[:100]}.log", time.monotonic()
    wrapper = f"compute-sanitizer --tool {tool} --error-exitcode 99 --print-limit 20"
    picked = f"cuda and ({name})" if name else "cuda"
    picked += f" and ({RACE_SOLVES})" if (tool, name) == ("racecheck", "every_method") else ""
    environment = {**os.environ, "SPX_TEST_WRAPPER": wrapper, "PYTEST_ADDOPTS": f"-sv -k '{picked}'"}
    environment |= {"CK_RUN_CASE": name} if name else {}
    with log.open("w") as output:
        command = [sys.executable, str(Path(__file__).with_name("run.py")), "test", suite]
        status = subprocess.call(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
    is_clean = status == 0 and " SUMMARY: 0 " in log.read_text(errors="replace")
    outcome = "clean" if is_clean else f"FAILED; see {log}"
    print(f"{tool:<11}{case:<24}{time.monotonic() - began:>6.0f} s  {outcome}", flush=True)
    return is_clean


def main() -> int:
    tools, cases = [word for word in sys.argv[1:] if ":" not in word], [word for word in sys.argv[1:] if ":" in word]
    if not shutil.which("compute-sanitizer"):
        sys.exit("compute-sanitizer, of the CUDA Toolkit, is not on the PATH")
    folder = Path(os.environ.get("SPX_LOGS") or tempfile.mkdtemp(prefix="spx-sanitize-"))
    return int(not all([sanitize(tool, case, folder) for tool, case in product(tools or TOOLS, cases or CASES)]))


if __name__ == "__main__":
    sys.exit(main())
