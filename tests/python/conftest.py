"""A connection and a random generator for each test.

`-k cpu` or `-k cuda` picks a backend, and `-k "spmm and ladder"` an op and a structure. With pytest-xdist's `-n`,
each worker has its own daemon.
"""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pytest
from compare import Checker
from structures import seeded


@pytest.fixture
def spx(daemon) -> Iterator[Checker]:
    daemon.start()
    # NaN and Inf are ordinary values here.
    with closing(Checker(daemon.socket)) as client, np.errstate(all="ignore"):
        yield client


@pytest.fixture
def rng(request: pytest.FixtureRequest, backend: str) -> np.random.Generator:
    """The same numbers on every backend, so that a failure on one can be studied on another."""
    return seeded(request.node.name.replace(backend, ""))
