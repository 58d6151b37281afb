"""Iterative solves: what they find, what they report, and why they stop."""

import itertools
import os
from contextlib import closing

import numpy as np
import pytest
from arrays import ORDERS, TYPES, Csr, Dense, widen
from compare import garbage
from scipy import sparse
from structures import Case, random_values
from systems import FULL_TYPES, csr_of, definite, dominant, laplacian, residuals, solve
from wire import Client, Failure

METHODS = ("cg", "bicgstab", "gmres", "minres")
PRECONDS = ("none", "jacobi", "ilu0", "ic0")
STOPS = ("converged", "maxiter", "stagnated", "breakdown", "indefinite", "not_finite")
DEFAULT_RTOL = {"f32": 1e-5, "c64": 1e-5, "f64": 1e-8, "c128": 1e-8}

each_method = pytest.mark.parametrize("method", METHODS)
each_size = pytest.mark.parametrize("name", ["banded", "grid"])


def suited(name: str, type: str, method: str, precond: str = "none") -> Csr:
    """BiCGStab and GMRES get an unsymmetric matrix, and MINRES an indefinite one, where they can take it."""
    a = definite(name, type)
    if method == "minres" and precond == "none":
        return a.with_values(np.where((a.rows == a.cols) & (a.rows % 3 == 1), -a.values, a.values))
    if method in ("cg", "minres") or precond == "ic0":
        return a
    if precond == "none":
        return a.with_values(np.where(a.cols > a.rows, a.values / 4, a.values))
    return dominant(name, type)


def assert_converged(a: Csr, x: np.ndarray, b: np.ndarray, outcome: dict, rtol: float) -> None:
    """The daemon works the residual out in A's type, so it is known only to within that rounding."""
    systems, worst = b.shape[1] if b.ndim == 2 else 1, residuals(a, x, b).max()
    noise = 4 * np.finfo(x.dtype).eps * (np.linalg.norm(abs(a.scipy()) @ abs(x)) / np.linalg.norm(b) + 1)
    assert (outcome["stop"], outcome["systems"], outcome["converged"]) == ("converged", systems, systems), outcome
    assert outcome["residual"] <= rtol and outcome["residual"] == pytest.approx(worst, rel=0.01, abs=noise)


@pytest.mark.parametrize("type", FULL_TYPES)
@pytest.mark.parametrize("precond", PRECONDS)
@each_method
def test_every_method_with_every_preconditioner(spx, rng, method, precond, type):
    formats = {"1x1": "csr", "diagonal": "coo", "full": "csr", "skewed": "csc", "wide_band": "csr"}
    if precond in ("ilu0", "ic0") and "racecheck" in os.environ.get("SPX_TEST_WRAPPER", ""):
        del formats["wide_band"]  # racecheck records every poll of its 2,500 levels, which takes many minutes
    for name, format in formats.items():
        a = suited(name, type, method, precond)
        b = random_values(rng, a.shape[0], TYPES[type])
        x, outcome = solve(spx, Case(name, type, format).upload(spx, a), b, method=method, precond=precond)
        assert_converged(a, x, b, outcome, DEFAULT_RTOL[type])
        is_exact = name == "1x1" or (
            precond != "none" if name == "diagonal" else name in ("full", "wide_band") and precond in ("ilu0", "ic0")
        )
        assert 1 <= outcome["iterations"] <= (2 if is_exact else 10 * a.shape[0]), name


LARGER = [
    (name, METHODS[(i + turn) % 4], PRECONDS[1 + (i + turn // 2) % 3], FULL_TYPES[(i + 3 * turn) % 4])
    for i, name in enumerate(["ladder", "graph", "chain", "huge_first", "huge_last", "few_levels"])
    for turn in range(2)
] + [("few_levels", method, "none", type) for method, type in zip(METHODS, ["f64", "c64", "f32", "f64"], strict=True)]


@pytest.mark.parametrize("name, method, precond, type", LARGER)
def test_larger_systems(spx, rng, name, method, precond, type):
    a, rtol = suited(name, type, method, precond), 1e-3 if type in ("f32", "c64") else 1e-6
    b = random_values(rng, a.shape[0], TYPES[type])
    x, outcome = solve(spx, a, b, method=method, precond=precond, rtol=rtol, maxiter=500)
    assert_converged(a, x, b, outcome, rtol)


def least_over_krylov_space(a: np.ndarray, b: np.ndarray, steps: int, method: str) -> np.ndarray:
    """CG minimises the error in A's norm, and GMRES and MINRES the residual."""
    basis = b[:, None] / np.linalg.norm(b)
    for _ in range(steps - 1):
        basis = np.linalg.qr(np.column_stack([basis, a @ basis[:, -1]]))[0]
    if method == "cg":
        return basis @ np.linalg.solve(basis.conj().T @ a @ basis, basis.conj().T @ b)
    return basis @ np.linalg.lstsq(a @ basis, b)[0]


@pytest.mark.parametrize("type", ["f64", "c128"])
@pytest.mark.parametrize("method", ["cg", "gmres", "minres"])
@each_size
def test_the_iterates_are_the_optimal_ones(spx, rng, name, method, type):
    a = suited(name, type, method)
    b, resident = random_values(rng, a.shape[0], TYPES[type]), spx.put(a)
    for steps in (1, 2, 7):
        x, outcome = solve(spx, resident, b, method=method, maxiter=steps)
        assert (outcome["stop"], outcome["iterations"], outcome["converged"]) == ("maxiter", steps, 0)
        assert outcome["residual"] == pytest.approx(residuals(a, x, b), rel=1e-9)
        np.testing.assert_allclose(x, least_over_krylov_space(a.scipy(), b, steps, method), atol=1e-9)


@pytest.mark.parametrize("restart, steps", [(1, 3), (4, 10), (128, 12)])
@each_size
def test_gmres_restarts_and_counts_inner_steps(spx, rng, name, restart, steps):
    a = suited(name, "c128", "gmres")
    b, wanted = random_values(rng, a.shape[0], TYPES["c128"]), 0j * np.zeros(a.shape[0])
    for done in range(0, steps, restart):
        wanted += least_over_krylov_space(a.scipy(), b - a.scipy() @ wanted, min(restart, steps - done), "gmres")
    x, outcome = solve(spx, a, b, method="gmres", restart=restart, maxiter=steps, rtol=1e-14)
    assert (outcome["stop"], outcome["iterations"]) == ("maxiter", steps)
    np.testing.assert_allclose(x, wanted, atol=1e-9)


@pytest.mark.parametrize("method, steps", [("cg", 2000), ("minres", 2000), ("gmres", 700)])
def test_a_long_recurrence_carries_on_from_launch_to_launch(spx, method, steps):
    """From one end of a chain, the residuals after k steps are known in closed form."""
    a, b, details = laplacian(6000), np.eye(1, 6000)[0], spx.new()
    options = {"restart": 128} if method == "gmres" else {}
    x, outcome = solve(spx, a, b, details=details, history=steps + 1, method=method, maxiter=steps, **options)
    history, k = spx.get(details).values[0, 3:], np.arange(1.0, steps + 2)
    wanted, known = 1 / k if method == "cg" else np.cumsum(k**2) ** -0.5, options.get("restart", steps) + 1
    np.testing.assert_allclose(history[:known], wanted[:known], rtol=1e-6)
    assert (np.diff(history) < 0).all() and outcome["iterations"] == steps
    assert [history[-1], outcome["residual"]] == pytest.approx(2 * [residuals(a, x, b)], rel=1e-4)


def test_gmres_fills_its_longest_basis(spx):
    """On a cyclic shift the residual stays as it is until the very last step."""
    a, b = csr_of(sparse.csr_array(np.roll(np.eye(128), 1, axis=0))), np.eye(128)[0]
    x, outcome = solve(spx, a, b, method="gmres", restart=128)
    assert_converged(a, x, b, outcome, 1e-8)
    assert outcome["iterations"] == 128
    assert solve(spx, a, b, method="gmres", restart=20)[1]["stop"] in ("stagnated", "maxiter")


@each_size
@each_method
def test_tolerances(spx, rng, method, name):
    a = suited(name, "f64", method)
    b, resident, counts = 1000 * random_values(rng, a.shape[0], TYPES["f64"]), spx.put(a), []
    size = np.linalg.norm(b)
    for options, rtol in [
        ({"rtol": 1e-2}, 1e-2),
        ({"atol": 1e-2 * size}, 1e-2),
        ({"rtol": 1e-12, "atol": 1e-2 * size}, 1e-2),
        ({}, 1e-8),
        ({"rtol": 1e-8}, 1e-8),
        ({"rtol": 1e-12}, 1e-12),
    ]:
        x, outcome = solve(spx, resident, b, method=method, **options)
        assert_converged(a, x, b, outcome, rtol)
        counts.append(outcome["iterations"])
    assert counts[0] == counts[1] == counts[2] < counts[3] == counts[4] < counts[5]


@pytest.mark.parametrize("type, scale", [("f32", 1e-25), ("c64", 1e25), ("f64", 1e-100), ("f64", 1e100)])
@each_method
def test_the_scale_of_b_does_not_matter(spx, rng, method, type, scale):
    """In single precision its squares would leave the type's range."""
    a = suited("banded", type, method)
    b = scale * random_values(rng, a.shape[0], TYPES[type])
    x, outcome = solve(spx, a, b, method=method)
    assert outcome["stop"] == "converged" and residuals(a, x, b) <= 1.5 * DEFAULT_RTOL[type]


@each_size
@pytest.mark.parametrize("precond", ["none", "ilu0"])
@each_method
def test_a_guess(spx, rng, method, precond, name):
    a = suited(name, "f64", method, precond)
    answer, resident, options = (
        random_values(rng, a.shape[0], TYPES["f64"]),
        spx.put(a),
        {"method": method, "precond": precond},
    )
    b = a.scipy() @ answer
    x, outcome = solve(spx, resident, b, x0=answer, **options)
    assert (outcome["stop"], outcome["iterations"]) == ("converged", 0) and np.array_equal(x, answer)
    x, near = solve(spx, resident, b, x0=answer + 1e-6 * rng.random(len(b)), **options)
    assert_converged(a, x, b, near, 1e-8)
    assert 0 < near["iterations"] < solve(spx, resident, b, **options)[1]["iterations"]


@each_size
@each_method
def test_x_may_hold_anything_or_be_b(spx, rng, method, name):
    a = suited(name, "f64", method)
    b, resident = random_values(rng, a.shape[0], TYPES["f64"]), spx.put(a)
    used, both, guessed = spx.put(garbage(b.shape, b.dtype)), spx.put(b), spx.put(b)
    for x, right, guess in ((used, spx.put(b), False), (both, both, False), (guessed, guessed, True)):
        outcome = spx.call("solve", x, None, resident, right, method=method, guess=guess)
        assert_converged(a, spx.get(x).values, b, outcome, 1e-8)


@pytest.mark.parametrize("name", ["0x0", "banded", "grid"])
@each_method
def test_a_zero_b_needs_no_iteration(spx, method, name):
    a = definite(name, "c64")
    zeros = np.zeros(a.shape[0], np.complex64)
    for options in ({}, {"precond": "ic0"}, {"x0": zeros + 1}):
        x, outcome = solve(spx, a, zeros, method=method, **options)
        assert outcome == {"stop": "converged", "iterations": 0, "residual": 0, "systems": 1, "converged": 1}
        assert not x.any()
    x, outcome = solve(spx, a, np.zeros((len(zeros), 0), np.complex64), method=method)
    assert (outcome["stop"], outcome["systems"], x.shape) == ("converged", 0, (len(zeros), 0))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "name, width", [("skewed", 1), ("skewed", 70), ("banded", 1100), ("wide_band", 8), ("grid", 3)]
)
@each_method
def test_many_right_hand_sides(spx, rng, method, name, width, order):
    type, precond = ("f64", "jacobi") if order == "row" else ("c64", "ilu0")
    a = suited(name, type, method, precond)
    b, resident, details = random_values(rng, (a.shape[0], width), TYPES[type]), spx.put(a), spx.new()
    x, outcome = solve(spx, resident, Dense(b, order), details=details, method=method, precond=precond)
    assert_converged(a, x, b, outcome, DEFAULT_RTOL[type])
    stops, iterations, reported = spx.get(details).values.T
    assert not stops.any() and (iterations.max(), reported.max()) == (outcome["iterations"], outcome["residual"])
    again = solve(spx, resident, Dense(b, order), x0=Dense(x, order), method=method, precond=precond)
    assert again[1]["iterations"] == 0 and np.array_equal(again[0], x)


@each_size
@each_method
def test_each_system_has_its_own_end(spx, rng, method, name):
    a = suited(name, "f64", method)
    b, details = random_values(rng, (a.shape[0], 4), TYPES["f64"]), spx.new()
    b[:, 1], b[5, 2] = 0, np.nan
    x, outcome = solve(spx, a, b, details=details, method=method)
    stops, iterations, _ = spx.get(details).values.T
    assert [STOPS[int(stop)] for stop in stops] == ["converged", "converged", "not_finite", "converged"]
    assert (outcome["stop"], outcome["systems"], outcome["converged"]) == ("not_finite", 4, 3)
    assert iterations[0] > 1 >= iterations[2] and iterations[1] == 0 and not x[:, 1].any()
    assert (residuals(a, x[:, ::3], b[:, ::3]) <= 1.01e-8).all()


@pytest.mark.parametrize("precond", PRECONDS)
@pytest.mark.parametrize("name, batch, type", [("banded", 300, "f32"), ("skewed", 7, "c128"), ("grid", 2, "f64")])
@each_method
def test_a_batch_of_value_sets(spx, rng, method, name, batch, type, precond):
    """A's own values are NaN. Each set's diagonal differs, so a preconditioner shared by mistake would show."""
    a = suited(name, type, method, precond)
    growth = rng.uniform(1, 4, (batch, a.shape[0]))[:, a.rows]
    values = (a.values * np.where(a.rows == a.cols, growth, 1)).astype(TYPES[type])
    b, details, options = (
        random_values(rng, (batch, a.shape[0]), TYPES[type]),
        spx.new(),
        {"method": method, "precond": precond},
    )
    pattern = Case(name, type, "csc" if batch == 7 else "csr").upload(spx, a.with_values(a.values * np.nan))
    x, outcome = solve(spx, pattern, b, values=values, details=details, **options)
    assert (outcome["stop"], outcome["systems"], outcome["converged"]) == ("converged", batch, batch)
    for member in range(batch):
        assert residuals(a.with_values(values[member]), x[member], b[member]) <= 1.1 * DEFAULT_RTOL[type]
    alone = solve(spx, a.with_values(values[-1]), b[-1], **options)[1]["iterations"]
    assert spx.get(details).values[-1, 1] == pytest.approx(alone, abs=2, rel=0.1)


def test_a_batch_may_share_a_preconditioner_and_must_fit_the_pattern(spx, rng):
    a = definite("banded", "f64")
    values, b, resident = np.outer([1, 2, 3], a.values), random_values(rng, (3, 70), TYPES["f64"]), spx.put(a)
    x, outcome = solve(spx, resident, b, spx.make("precondition", resident, precond="ic0"), values)
    assert_converged(a, x.T * [1, 2, 3], b.T, outcome, 1e-8)
    assert solve(spx, resident, b[:0], values=values[:0])[1]["systems"] == 0
    with pytest.raises(Failure, match=f"shape: .*{a.nnz} entries"):
        solve(spx, resident, b, values=values[:, 1:])


@each_size
@pytest.mark.parametrize("precond", ["none", "jacobi"])
@each_method
def test_the_history(spx, rng, method, precond, name):
    a = suited(name, "f64", method, precond)
    b, resident, options = (
        random_values(rng, a.shape[0], TYPES["f64"]),
        spx.put(a),
        {"method": method, "precond": precond},
    )
    long, short = spx.put(garbage((1, 3 + 500), TYPES["f64"])), spx.new()
    outcome = solve(spx, resident, b, details=long, history=500, **options)[1]
    (stop, steps, residual, *history), count = spx.get(long).values[0], outcome["iterations"] + 1
    assert (stop, steps, residual) == (0, outcome["iterations"], outcome["residual"])
    assert np.isfinite(history[:count]).all() and np.isnan(history[count:]).all()
    assert history[0] == pytest.approx(1) and history[count - 1] <= 1e-7
    after_three = solve(spx, resident, b, details=short, history=2, maxiter=3, **options)[1]["residual"]
    assert list(spx.get(short).values[0]) == [1, 3, after_three, *history[:2]]
    # Preconditioned MINRES estimates the residual in another norm.
    assert history[3] == pytest.approx(after_three, rel=0.9 if (method, precond) == ("minres", "jacobi") else 1e-6)


@each_method
def test_success_is_judged_by_the_true_residual(spx, rng, method):
    """In f32 the recurrence reaches this tolerance, and x does not."""
    a, b = laplacian(2000, "f32"), random_values(rng, 2000, TYPES["f32"])
    x, outcome = solve(spx, a, b, method=method, precond="ic0" if method == "gmres" else "none", rtol=1e-7)
    assert outcome["stop"] != "converged" and residuals(a, x, b) > 1e-7 and outcome["residual"] > 1e-7
    assert np.isfinite(x).all() or outcome["stop"] == "not_finite"


@each_size
@each_method
def test_a_tolerance_out_of_reach_stagnates_long_before_maxiter(spx, rng, method, name):
    a = suited(name, "f32", method)
    b = random_values(rng, a.shape[0], TYPES["f32"])
    x, outcome = solve(spx, a, b, method=method, rtol=1e-10, maxiter=5000)
    assert outcome["stop"] == "stagnated" and outcome["iterations"] < 2000 and residuals(a, x, b) < 1e-5


def tiled(block: list, b: list, copies: int, type: str) -> tuple[Csr, np.ndarray]:
    a = sparse.kron(sparse.eye_array(copies), sparse.csr_array(np.array(block, float)), format="csr")
    a.eliminate_zeros()
    return csr_of(a, type), np.tile(b, copies).astype(TYPES[type])


@pytest.mark.parametrize("copies, type", [(1, "f32"), (1, "c128"), (100_000, "f64")])
@pytest.mark.parametrize(
    "block, b, options, stops",
    [
        ([[0, 1], [-1, 0]], [1, 0], {"method": "bicgstab"}, ["breakdown"]),
        ([[1, 2], [2, 1]], [1, 0], {"method": "cg"}, ["indefinite"]),
        ([[1, 0], [0, -1]], [1, 1], {"method": "cg"}, ["indefinite", "breakdown"]),
        ([[1, 3], [3, -2]], [1, 0], {"method": "minres", "precond": "jacobi"}, ["indefinite"]),
        *[([[1, 0], [0, 0]], [0, 1], {"method": m}, ["breakdown", "indefinite", "stagnated"]) for m in METHODS],
        *[([[2, 1], [1, 2]], [bad, 1], {"method": m}, ["not_finite"]) for m in METHODS for bad in (np.nan, np.inf)],
        *[([[2, 1], [1, np.nan]], [1, 1], {"method": m}, ["not_finite"]) for m in METHODS],
    ],
)
def test_a_hopeless_solve_stops_at_once_with_its_reason(spx, block, b, options, stops, copies, type):
    x, outcome = solve(spx, *tiled(block, b, copies, type), maxiter=1000, **options)
    assert outcome["stop"] in stops and outcome["iterations"] <= 3 and outcome["converged"] == 0, outcome
    assert np.isfinite(x).all() or stops == ["not_finite"]


@each_method
def test_a_singular_system_converges_only_where_it_has_a_solution(spx, rng, method):
    """The chain has free ends, so the constant part of b is out of reach."""
    a = laplacian(100)
    a = a.with_values(np.concatenate([[1], a.values[1:-1], [1]]))
    b = a.scipy() @ rng.random(100)
    x, outcome = solve(spx, a, b, method=method)
    assert_converged(a, x, b, outcome, 1e-8)
    assert solve(spx, a, b + 1e-3, method=method)[1]["stop"] != "converged"


def test_cg_goes_on_with_an_indefinite_preconditioner(spx, rng):
    """As ILU(0) of a definite matrix can be."""
    a, b = definite("banded", "f64"), random_values(rng, 70, TYPES["f64"])
    m = csr_of(sparse.diags_array(np.where(np.arange(70) % 9, 1.0, -1.0)))
    x, outcome = solve(spx, a, b, spx.put(m))
    assert_converged(a, x, b, outcome, 1e-8)


@pytest.mark.parametrize("method, block", [("gmres", [[0, 1], [-1, 0]]), ("minres", [[1, 2], [2, 1]])])
def test_the_remedies_work(spx, method, block):
    a, b = tiled(block, [1, 0], 1, "f64")
    x, outcome = solve(spx, a, b, method=method)
    assert_converged(a, x, b, outcome, 1e-8)


@each_size
@pytest.mark.parametrize("precond", PRECONDS[1:])
def test_a_preconditioner_is_reused_refreshed_and_published(spx, daemon, rng, precond, name):
    old = definite(name, "f64")
    sides = rng.uniform(1, 30, old.shape[0])
    new = old.with_values(old.values * sides[old.rows] * sides[old.cols])
    resident, b = spx.put(old), random_values(rng, old.shape[0], TYPES["f64"])
    m = spx.make("precondition", resident, precond=precond)
    x, kept = solve(spx, resident, b, m)
    assert_converged(old, x, b, kept, 1e-8)
    assert kept["iterations"] == solve(spx, resident, b, precond=precond)[1]["iterations"]
    assert kept["iterations"] < solve(spx, resident, b)[1]["iterations"]
    spx.call("publish", m, name=f"{spx.name}-m", volatile=True)

    spx.make("set_values", resident, new.values, out=resident)
    stale = solve(spx, resident, b, m, maxiter=2 * kept["iterations"])[1]
    spx.make("precondition", resident, precond=precond, out=m)
    y, refreshed = solve(spx, resident, b, m)
    assert_converged(new, y, b, refreshed, 1e-8)
    assert stale["stop"] == "maxiter" and refreshed["iterations"] < stale["iterations"]
    assert refreshed["iterations"] == solve(spx, resident, b, precond=precond)[1]["iterations"]

    with closing(Client(daemon.socket)) as other:
        assert np.array_equal(solve(other, old, b, other.make("open", name=f"{spx.name}-m"))[0], x)
    spx.call("remove", name=f"{spx.name}-m")


def test_any_combined_factor_serves_as_a_preconditioner(spx, rng):
    a = dominant("full", "c128")
    b, resident = random_values(rng, 33, TYPES["c128"]), spx.put(a)
    exact = Case("full", "c128", "csc").upload(spx, spx.get(spx.make("ilu0", resident)))
    x, outcome = solve(spx, resident, b, exact, method="gmres")
    assert outcome["iterations"] == 1 and np.allclose(x, np.linalg.solve(widen(a.dense()), b))
    with pytest.raises(Failure, match="pivot: .*row 4"):
        solve(spx, resident, b, spx.put(a.where((a.rows != 4) | (a.cols != 4))), method="gmres")


@pytest.mark.parametrize("name", ["skewed", "graph", "few_levels"])
@each_method
def test_repeats_give_identical_bits(spx, rng, method, name):
    """In single precision, with plans old and new, and whether or not anyone watches."""
    a = definite(name, "f32")
    b, residents = spx.put(random_values(rng, a.shape[0], TYPES["f32"])), [spx.put(a), spx.put(a)]
    for precond in ("none", "ilu0"):
        runs = [
            solve(spx, resident, b, method=method, precond=precond, maxiter=6, rtol=1e-12, progress=progress)
            for resident, progress in itertools.product(residents, (False, True))
        ]
        assert len({(x.tobytes(), *outcome.values()) for x, outcome in runs}) == 1
