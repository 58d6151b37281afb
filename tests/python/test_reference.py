"""The reference pages say what the code does. Run this file as a script to bring docs/ops.md up to date."""

import os
import re
import struct
import subprocess
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/ops.md"
MARK = "<!-- The rest is generated from protocol/ops.c by: python3 tests/python/test_reference.py -->\n\n"


def current_page() -> str:
    build = Path(os.environ.get("SPX_BUILD", PAGE.parents[1] / "build"))
    tables = subprocess.run([build / "tests/python/op-tables"], capture_output=True, text=True, check=True).stdout
    return PAGE.read_text().partition(MARK)[0] + MARK + tables


def test_the_page_is_up_to_date():
    assert PAGE.read_text() == current_page(), f"run python3 {__file__}"


def test_the_daemon_serves_the_types_on_the_page(spx):
    promised = {}
    for row in PAGE.read_text().partition("## Types served")[2].strip().splitlines()[2:]:
        ops, *cells = row.strip("| ").split(" | ")
        bits = sum(1 << i for i, cell in enumerate(cells) if cell == "yes")
        promised |= dict.fromkeys(re.findall(r"`(\w+)`", ops), bits)
    assert promised == {op["name"]: op["dtypes"] for op in spx.report["ops"] if op["dtypes"]}


def test_the_example_of_the_protocol_runs(spx):
    example, requests = re.search(r"```python\n(.*?)```", PAGE.with_name("protocol.md").read_text(), re.DOTALL), []
    exec(example.group(1), {"send": requests.append, "pack": struct.pack})
    for request in requests[1:]:  # the fixture has said hello
        spx.send_frame(request)
    assert spx.wait()[-3:] == [{"nnz": [2]}, None, struct.pack("<2d", 60, 60)]


if __name__ == "__main__":
    PAGE.write_text(current_page())
