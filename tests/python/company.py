"""SpMVs that the daemon may serve in another way, which must not change their bits."""

from contextlib import ExitStack, closing

import numpy as np
from arrays import Csr, Dense
from compare import assert_result, garbage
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


def check_with_new_values(spx, a: Csr, x: np.ndarray) -> None:
    """The first product reads them unpacked, straight after the launch that wrote them. The second packs them.

    The outputs exist beforehand, since a job that waits for memory goes to a lane, which packs at once.
    """
    planned, resident_x = spx.put(a), spx.put(x)
    values, new_values = spx.put(a.values), spx.put(np.zeros_like(a.values))
    outputs = [spx.put(garbage(a.shape[:1], x.dtype)) for _ in range(2)]
    wanted = spx.get(spx.make("spmv", planned, resident_x))
    renewed = spx.make("set_values", planned, spx.make("axpby", values, out=new_values), csr_order=True)
    for turn, y in enumerate([spx.make("spmv", renewed, resident_x, out=y) for y in outputs]):
        assert_result(spx.get(y), wanted, f"product {turn} with new values")
