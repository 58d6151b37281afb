"""The fixtures that the pytest suites share: each backend, and one daemon for it."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from daemons import Daemon, gpu_is_present


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda" and not gpu_is_present():
        pytest.skip("there is no GPU, or this build has no CUDA backend")
    return request.param


@pytest.fixture(scope="session")
def daemon(backend: str) -> Iterator[Daemon]:
    """$SPX_TEST_OPTIONS adds to its command line, for example --no-cache."""
    options = shlex.split(os.environ.get("SPX_TEST_OPTIONS", ""))
    # Not pytest's own folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="spx-test-") as folder, Daemon(Path(folder), backend, *options) as running:
        yield running
