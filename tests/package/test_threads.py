"""Threads, asyncio, signals and shutdown. A paused daemon makes a wait last for as long as a test needs."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spx
from samples import dense, finish, laplacian, run_python, same, start_python

S, X = laplacian(), dense(144)

# CG cannot end on this before it has crossed the line, which takes a million steps.
ENDLESS = """
n = 2_000_000
at = np.arange(n)
above = spx.matrix((np.ones(n - 1), (at[:-1], at[1:])), shape=(n, n))
line = 2 * spx.eye(n) - above - above.T
b = spx.ones(n)
"""


@contextlib.contextmanager
def paused(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_threads_share_a_matrix():
    a = spx.matrix(S)

    def work(seed):
        x = dense(144, seed=seed)
        for _ in range(30):
            same(a @ x, S @ x)
            same(a @ spx.array(x) + 1, S @ x + 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_another_thread_may_be_halfway_through_an_import(monkeypatch):
    a, expected = spx.matrix(S), S @ X
    with monkeypatch.context() as patch:
        for name in ("torch", "scipy.sparse"):
            patch.setitem(sys.modules, name, types.ModuleType(name))
        y = a @ list(X)
    same(y, expected)


def test_a_failure_stays_with_its_thread():
    a = spx.matrix(S)
    with ThreadPoolExecutor(1) as other:
        broken = other.submit(lambda: spx.ones(2)[spx.array([5], np.int64)]).result()
        for _ in range(10):
            same(a @ X, S @ X)
        with pytest.raises(spx.BoundsError):
            other.submit(lambda: a @ X).result()
    with pytest.raises(spx.BoundsError):
        broken.numpy()


def test_an_assignment_that_lands_leaves_an_earlier_failure_to_the_next_wait():
    x = spx.zeros(2)
    spx.ones(2)[spx.array([5], np.int64)]
    x[0] = 5
    with pytest.raises(spx.BoundsError):
        spx.synchronize()
    same(x, np.array([5.0, 0]))


def test_a_copy_is_safe_from_another_threads_assignments():
    x = spx.zeros(2)

    def count():
        for i in range(5000):
            x[0] = i

    with ThreadPoolExecutor(1) as other:
        counting = other.submit(count)
        while not counting.done():
            copy = x.copy()
            assert copy.numpy()[0] == copy.numpy()[0]
            del copy
            time.sleep(0)
        counting.result()


def test_an_assignment_behind_a_full_queue_frees_the_gil(daemon):
    x, v = spx.zeros(2), spx.ones(2)
    with ThreadPoolExecutor(2) as pool:
        with paused(daemon):
            flood = pool.submit(lambda: [abs(v) for _ in range(5000)])
            time.sleep(0.2)
            assignment = pool.submit(x.__setitem__, 0, 5)
            time.sleep(0.1)
            assert not flood.done() and not assignment.done()
        assignment.result()
    same(x, np.array([5.0, 0]))


def test_synchronize_reports_what_nobody_looked_at():
    with ThreadPoolExecutor(1) as other:
        other.submit(lambda: spx.ones(2)[spx.array([5], np.int64)]).result()
        with pytest.raises(spx.BoundsError):
            spx.synchronize()


def test_submitting_does_not_wait_and_waiting_frees_the_gil(daemon):
    a, v = spx.matrix(S), spx.array(X)
    with ThreadPoolExecutor(2) as pool:
        with paused(daemon):
            w = a @ (a @ v) * 2
            waits = [pool.submit(w.numpy), pool.submit(spx.synchronize)]
            while not all(wait.running() for wait in waits):
                pass
            threading.Event().wait(0.1)
            assert not w.done() and not any(wait.done() for wait in waits)
        same(waits[0].result(), 2 * S @ (S @ X))


def test_asyncio(daemon):
    a, v = spx.matrix(S), spx.array(X)

    async def main():
        with paused(daemon):
            product = asyncio.ensure_future(a @ v)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(a.T @ v, 0.05)
            assert not product.done()
        same(await product, S @ X)
        assert (await spx.linalg.solve(a, v)).converged
        with pytest.raises(spx.BoundsError):
            await v[spx.array([144], np.int64)]

    asyncio.run(main())


def test_ctrl_c_ends_any_wait(daemon):
    waits = ["spx.synchronize()", "w.numpy()", "w.wait()", "a @ x", "(a @ a).nnz", "a.publish('interrupted')",
             "spx.open('interrupted')", "spx.array(np.ones(10**6))", "large.numpy()",
             "[a @ v for _ in range(2000)]"]  # fmt: skip
    child = start_python(f"""
        a, x = spx.eye(10) * 2, np.ones(10)
        v, large = spx.array(x), spx.ones(10**6)
        for _ in range(10):
            a @ x
        print(flush=True)
        input()
        w = a @ v
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for wait in {waits}:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                eval("lambda: " + wait)()
                print("no wait in", wait)
            except KeyboardInterrupt:
                pass
        print("interrupted", flush=True)
        print((a @ w).numpy()[0], (a @ x)[0], spx.array(np.ones(10**7)).numpy().sum())
    """)
    child.stdout.readline()
    with paused(daemon):
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "interrupted\n"
    assert finish(child) == "4.0 2.0 10000000.0\n"


def test_ctrl_c_and_a_cancelled_task_stop_a_solve():
    printed = run_python(f"""{ENDLESS}
import asyncio
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    spx.linalg.cg(line, b, rtol=1e-12)
except KeyboardInterrupt:
    print(b.sum().item())
try:
    asyncio.run(asyncio.wait_for(spx.linalg.solve(line, b, rtol=1e-12), 0.1))
except TimeoutError:
    print(b.sum().item())
""")
    assert printed == "2000000.0\n" * 2


def test_a_signal_handler_may_use_spx(daemon):
    child = start_python("""
        v = spx.array([1]).wait()
        print(flush=True)
        input()

        def handle(*_):
            try:
                v.numpy()
            except spx.InvalidError:
                print("refused", flush=True)
            made.append(v + v)

        made = []
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        print(v.numpy(), made[0].numpy())
    """)
    child.stdout.readline()
    with paused(daemon):
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "refused\n"
    assert finish(child) == "[1.] [2.]\n"


BUSY_THREADS = """
import sys, warnings
warnings.simplefilter("ignore", DeprecationWarning)
sys.setswitchinterval(1e-5)
a, x, rounds = spx.eye(500).publish("busy", volatile=True), np.ones(500), []

def use():
    while True:
        try:
            assert len(set(a @ x)) == len(set((a @ spx.array(x)).numpy())) == len(set(a.values().numpy())) == 1
        except spx.Error:
            pass
        rounds.append(None)

def let_them_run():
    goal = len(rounds) + 4
    while len(rounds) < goal:
        time.sleep(0.0002)

for _ in range(4):
    threading.Thread(target=use, daemon=True).start()
"""


def test_release_refresh_and_disconnect_during_use_then_shutdown():
    run_python(f"""{BUSY_THREADS}
for step in range(30):
    for change in (lambda: a.set_values(x * step), a.release, a.refresh, spx.disconnect, a.refresh):
        change()
        let_them_run()
""")


def test_fork_among_busy_threads():
    run_python(f"""{BUSY_THREADS}
for _ in range(15):
    let_them_run()
    if (child := os.fork()) == 0:
        os._exit(int(any((a @ x != 1).any() for _ in range(10))))
    assert os.waitpid(child, 0)[1] == 0
""")
