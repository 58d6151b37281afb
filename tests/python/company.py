"""SpMVs from many connections at once, so that the daemon may group and fuse them."""

from contextlib import ExitStack, closing

import numpy as np
from arrays import Csr, Dense
from compare import assert_result
from wire import Client, Resident

REPEATS = 8


def check_among_others(spx, daemon, a: Resident, vectors: np.ndarray, alone: list[Csr | Dense]) -> None:
    """Each vector has a connection of its own, which must get the bits of `alone` every time."""
    name = f"{spx.name}-shared"
    spx.call("publish", a, name=name, volatile=True)
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(Client(daemon.socket))) for _ in vectors]
        inputs = [(client.make("open", name=name), client.put(x)) for client, x in zip(clients, vectors, strict=True)]
        outputs = [[c.make("spmv", *pair) for _ in range(REPEATS)] for c, pair in zip(clients, inputs, strict=True)]
        for client in clients:
            client.flush()
        for client, results, wanted in zip(clients, outputs, alone, strict=True):
            for y in results:
                assert_result(client.get(y), wanted, "among others")
    spx.call("remove", name=name)
