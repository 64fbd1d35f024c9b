"""Ensembles: the paper's figure, the data, and the book-keeping."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lqlms import LMS, DeltaRule, Experiment, FixedPoint, LqLMS, adapt, cache, signals, systems
from lqlms.comparison import run_entry, what_to_notice
from lqlms.limits import check_work, preview
from lqlms.presets import PRESETS
from lqlms.simulation.batch import trial_data

WINDOWS = [(400, 600), (900, 1100), (1900, 2100), (3900, 4100), (7000, 8000)]


def db(power):
    return 10 * np.log10(power)


@pytest.mark.parametrize(
    ("q", "mu", "expected"),
    [
        (np.inf, 0.127, [-23.6, -27.1, -29.1, -29.4, -29.4]),
        (2, 0.2, [-20.5, -23.2, -27.0, -29.2, -29.4]),
        (1, 0.149, [-19.5, -21.1, -24.0, -27.7, -29.3]),
    ],
)
def test_the_papers_figure(q, mu, expected):
    """The expected levels come from an independent NumPy simulation of 3000 trials."""
    for trials, tolerance in (100, 1), (2000, 0.25):
        run = Experiment(rule=LqLMS(q=q, mu=mu), trials=trials).run()
        assert_allclose([db(run.excess_mse[a:b].mean()) for a, b in WINDOWS], expected, atol=tolerance)
        assert run.excess_mse.shape == (8000,) and run.diverged == 0


@pytest.mark.parametrize("taps", [40, 41, 65])
def test_a_trial_is_the_same_however_many_run_beside_it(taps):
    def sum_of(trials):
        return trials * Experiment(taps=taps, iterations=200, trials=trials).run().excess_mse

    scenario, rule = Experiment(taps=taps, iterations=200).scenario, Experiment.rule
    for count in range(1, 10):
        trial = range(count - 1, count)
        output = adapt(rule, **trial_data(scenario, 0.01, rule, trial)(0)).output
        added = sum_of(count) - (sum_of(count - 1) if count > 1 else 0)
        assert_allclose(added, (scenario.clean_outputs(trial)[0] - output) ** 2, atol=1e-10)


@pytest.mark.parametrize("taps", [3, 40])
def test_the_trace_is_the_first_trial_through_a_change(taps):
    experiment = Experiment(system=systems.Random(change_at=0.25), taps=taps, iterations=400, trials=1)
    run, scenario = experiment.run(), experiment.scenario
    detail = run.trace.detail()
    lines = np.lib.stride_tricks.sliding_window_view(scenario.inputs(range(1), taps - 1)[0], taps)[:, ::-1]
    truth = scenario.true_weights(detail.iterations)
    assert np.all(truth[99] != truth[100])
    assert_allclose(run.excess_mse, np.sum(lines * (truth - detail.weights), axis=1) ** 2, atol=1e-12)
    assert_array_equal(detail.shares.argmax(axis=1), np.abs(lines).argmax(axis=1))
    assert_allclose(detail.shares.max(axis=1), 1)
    coarse = run.trace.detail(50, 347, columns=30)
    assert_array_equal(coarse.weights, detail.weights[50:347:10])
    assert_allclose(coarse.totals, detail.shares[50:347].sum(axis=0))


@pytest.mark.parametrize("kind", signals.BUILT_IN)
@pytest.mark.parametrize("is_complex", [False, True])
def test_signals_have_their_stated_power(kind, is_complex):
    signal = kind(complex_valued=is_complex)
    samples = Experiment(signal=signal).scenario.inputs(range(40), 5)
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(signal.power, rel=0.03)
    assert np.iscomplexobj(samples) == is_complex


def test_ar1_has_its_pole():
    x = Experiment(signal=signals.AR1(pole=-0.7)).scenario.inputs(range(20), 0)
    assert np.mean(x[:, 1:] * x[:, :-1]) == pytest.approx(-0.7, abs=0.02)


def test_the_seed_decides_the_numbers_and_the_cache_does_not():
    first = Experiment().run().excess_mse
    cache.CACHE.clear()
    assert_array_equal(Experiment().run().excess_mse, first)
    assert np.all(Experiment(seed=1).run().excess_mse != first)


def test_diverged_trials_are_counted_and_stay_in_the_mean():
    white = Experiment(signal=signals.White(), taps=16, iterations=2000)
    assert white.replace(rule=LqLMS(mu=1.9)).run().diverged == 0
    slow = white.replace(rule=LqLMS(mu=2.1)).run()
    assert slow.diverged == 100 and 1e6 < slow.floor < np.inf and "100 of 100" in slow.diagnosis
    assert white.replace(rule=LqLMS(mu=50)).run().excess_mse[-1] == np.inf


@pytest.mark.parametrize(("seed", "mu"), [(2, 0.24), (0, 0.3)])
def test_a_trial_gets_one_verdict_whichever_loop_runs_it(seed, mu):
    bursting = Experiment(
        rule=LqLMS(q=np.inf, mu=mu), signal=signals.AR1(), system=np.arange(1, 9), taps=65, noise_variance=0,
        start="zero", iterations=1000, seed=seed,
    )  # fmt: skip
    counts = [bursting.replace(trials=trials).run().diverged for trials in range(1, 13)]
    assert set(np.diff(counts)) == {0, 1}


def test_a_default_step_is_safe_for_the_loudest_stretch_of_a_recording():
    bursts = np.random.default_rng(0).standard_normal(20_000) * np.where(
        np.arange(20_000) % 10_000 < 300, 1, 0.01
    )
    assert Experiment(rule=LMS(), signal=bursts, trials=8, iterations=20_000).run().diverged == 0


def test_bounded_rules_are_judged_as_a_single_filter_would_be():
    assert Experiment(rule=FixedPoint(LqLMS(mu=2.5)), trials=4).run().diverged == 4
    quiet = Experiment(
        rule=DeltaRule(mu=0.1), signal=signals.White(variance=1e-6), noise_variance=0, trials=4
    )
    assert quiet.run().diverged == 0


def test_slow_growth_is_not_called_a_floor_still_to_come():
    tone = signals.Sinusoid(period=8, noise_variance=0.001)
    entry = run_entry(Experiment(rule=LqLMS(q=np.inf, mu=0.05), signal=tone, iterations=100_000, trials=20))
    assert "still growing" in what_to_notice(entry, [], matched=True)
    assert entry.summary.growing and not entry.summary.settled and entry.ending[0].startswith(">")
    assert run_entry(Experiment(signal=tone, iterations=40_000, trials=5)).summary.growing
    assert not run_entry(Experiment()).summary.growing
    assert not run_entry(Experiment(rule=LqLMS(mu=0.01))).summary.growing


def test_memory_does_not_grow_with_the_trials():
    Experiment().run()
    tracemalloc.start()
    Experiment(trials=3000, seed=5).run()  # over 1 GB if it were all kept
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cache.CAPACITY_BYTES + 2**25


@pytest.mark.parametrize(
    "settings",
    [
        {"taps": 0},
        {"trials": 1.5},
        {"noise_variance": np.nan},
        {"rule": "nlms"},
        {"signal": 3},
        {"colour": 1},
        {"start": "x"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Experiment(**settings)


@pytest.mark.parametrize("size", [1, 2, 33])
def test_tiny_runs(size):
    run = Experiment(iterations=size, trials=size, taps=size).run()
    assert run.excess_mse.shape == (size,) and np.isfinite(run.excess_mse).all() and not run.diverged


@pytest.mark.parametrize("name", PRESETS)
def test_presets_converge_within_the_apps_limit(name):
    run = check_work(PRESETS[name].experiment()).run()
    assert not run.diverged and run.floor < run.excess_mse.max() / 100


def test_heavy_settings_are_previewed_or_refused():
    assert preview(Experiment()).trials == 100 and preview(Experiment(taps=1024)).trials <= 20
    with pytest.raises(ValueError, match="work limit"):
        check_work(Experiment(taps=4096, iterations=200_000))
