"""The commands about names and the daemon, and the daemon's automatic start."""

import os
import struct
import time

import numpy as np
import pytest
import scipy.sparse as sp
from daemons import TIMEOUT_S, Daemon

EYE = sp.eye_array(3, format="csr")
NOTICE = "no GPU"


def test_status(cli, backend):
    report = cli.report("status")
    assert report["backend"] == backend and report["socket"] == cli.environment["SPX_SOCKET"]
    assert report["devices"][0]["free_bytes"] > 0
    assert "bf16" in next(op for op in report["ops"] if op["name"] == "spmv")["dtypes"]
    assert cli.run("status")[0].split()[:2] == ["backend", backend]
    assert "spmv" in cli.run("status", "--ops")[0]


def test_put_replace_list_and_remove(cli):
    def listed():
        return [item for item in cli.report("ls") if item["name"] == "listed"]

    cli.run("put", "listed", EYE, "--share", "everyone")
    expected = {"kind": "sparse", "shape": [3, 3], "nnz": 3, "sharing": "everyone", "owner": os.getuid()}
    assert listed()[0].items() >= expected.items()
    assert ["listed", "sparse", "f64"] in [line.split()[:3] for line in cli.run("ls")[0].splitlines()]
    assert cli.report("info", "@listed")["nnz"] == 3
    cli.run("gen", "dense", 4, "-o", "@listed", "--volatile")
    assert [(item["shape"], item["volatile"]) for item in listed()] == [([4], True)]
    cli.run("rm", "listed")
    assert listed() == []
    assert "listed" in cli.fail("rm", "listed")
    assert "listed" in cli.fail("get", "listed")


def test_names_stay_text(cli):
    with cli.start("put", "red\x1b[31m\x9b", EYE) as process:
        texts = [*process.communicate(), *cli.run("ls"), *cli.run("ls", "--json")]
    assert "red" in texts[1] + texts[2]  # refused by name, or listed
    assert "".join(texts).replace("\n", "").isprintable()


def test_only_durable_names_outlive_the_daemon(offline, start_daemon):
    with start_daemon():
        offline.run("put", "kept", EYE)
        offline.run("put", "lost", EYE, "--volatile")
        offline.run("stop")
        offline.fail("status")
    with start_daemon():
        assert [item["name"] for item in offline.report("ls")] == ["kept"]
        np.testing.assert_array_equal(offline("get", "kept").toarray(), np.eye(3))


def test_the_socket_option_wins(offline, start_daemon):
    with start_daemon():
        socket, offline.environment["SPX_SOCKET"] = offline.environment["SPX_SOCKET"], str(offline.folder / "none")
        assert offline.report("status", "--socket", socket)["socket"] == socket


def test_an_explicit_socket_starts_nothing(offline):
    assert offline.environment["SPX_SOCKET"] in offline.fail("transpose", EYE)
    offline.fail("status")


def test_status_and_stop_start_nothing(fresh):
    for command in ("status", "stop", "status"):
        fresh.fail(command)


def test_the_first_command_starts_a_daemon_and_says_where(fresh):
    output, messages = fresh.run("transpose", EYE)
    assert output.startswith("%%MatrixMarket") and NOTICE in messages
    assert fresh.run("transpose", EYE) == (output, "")
    assert fresh.report("status")["backend"] == "cpu"
    fresh.run("stop")
    fresh.fail("status")


def test_racing_clients_get_the_same_daemon(fresh):
    racers = [fresh.start("fill", 1, "-o", f"@racer{i}", "--volatile") for i in range(8)]
    messages = [racer.communicate(timeout=60)[1] for racer in racers]
    assert [racer.returncode for racer in racers] == [0] * 8, messages
    assert sum(NOTICE in text for text in messages) == 1
    assert len(fresh.report("ls")) == 8


def test_a_long_solve_is_no_stall_and_sigterm_cancels_it(offline, backend):
    beam = sp.diags_array([1.0, -4, 6, -4, 1], offsets=range(-2, 3), shape=(200_000, 200_000), format="csr")
    endless = (
        "solve",
        beam,
        np.ones(200_000),
        "--method",
        "cg",
        "--precond",
        "none",
        "--rtol",
        "1e-300",
        "--maxiter",
        2**31 - 1,
    )
    with Daemon(offline.folder, backend, "--stall-timeout", "2", "--stop-timeout", "0") as daemon:
        with offline.start(*endless) as solver:
            while not any(op["op"] == "solve" and op["device_ns"] > 3e9 for op in offline.report("metrics")["ops"]):
                assert solver.poll() is None, solver.stderr.read()
                time.sleep(0.2)
            daemon.process.terminate()
            assert "cancelled" in solver.communicate(timeout=TIMEOUT_S)[1]
        assert daemon.process.wait(TIMEOUT_S) == 0


def test_a_long_factorisation_fails_alone(offline, backend):
    if backend == "cpu":
        pytest.skip("on the CPU, computing is progress")
    full = sp.csr_array(np.ones((5000, 5000), np.float32) + 5000 * np.eye(5000, dtype=np.float32))
    with Daemon(offline.folder, backend, "--stall-timeout", "2"):
        offline.run("put", "kept", EYE, "--volatile")
        sp.save_npz(offline.folder / "full.npz", full, compressed=False)
        assert "stall-timeout" in offline.fail("ilu0", "full.npz", "-o", "factor.npz")
        assert [item["name"] for item in offline.report("ls")] == ["kept"]


def test_a_file_is_as_documented_and_one_of_a_newer_format_is_left_alone(offline, start_daemon):
    with start_daemon():
        offline.run("put", "eye", EYE, "--share", "everyone")
        (path,) = (offline.folder / "state").glob("*.spx")
        version = offline.report("ls")[0]["version"]
        offline.run("put", "other", np.ones(2))
    data, arrays = path.read_bytes(), struct.pack("<4q3i3d", 0, 1, 2, 3, 0, 1, 2, 1, 1, 1)
    words, sizes = (1, os.getuid(), os.getgid(), 2, 2, 1, 0, 2), (3, 3, 0, 3, 0, version, len(arrays))
    assert data[:352] == struct.pack("<8s8I7Q256s", b"SPXSTORE", *words, *sizes, b"eye") and data[368:] == arrays

    path.write_bytes(newer := data[:8] + b"\2" + data[9:])
    with start_daemon():
        assert [item["name"] for item in offline.report("ls")] == ["other"]
        assert offline.report("metrics")["damaged_files"] == 1
    assert path.read_bytes() == newer
