"""Whichever loop runs them, an ensemble's trials are the filters that `adapt` would run one after another."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lqlms
from lqlms import GNGD, LMS, RLS, Experiment, FixedPoint, LqLMS, MMax, Rule, adapt, signals, systems
from lqlms.simulation.batch import trial_data

LEVELS = ["power", "peak_power", "peak_desired", "recent_error_power", "damping"]


def assert_is_its_trials(rule, trials=7, iterations=200, **settings):
    experiment = Experiment(rule=rule, trials=trials, iterations=iterations, **settings)
    run, scenario = experiment.run(), experiment.scenario
    snapshots = run.weight_error_iterations
    excess, misses, truth = [], [], scenario.true_weights(snapshots)
    for trial in range(trials):
        data = trial_data(scenario, 0.01, run.rule, range(trial, trial + 1))(0)
        result = adapt(run.rule, history=int(snapshots[1]), **data)
        clean = trial_data(scenario, 0, run.rule, range(trial, trial + 1))(0)["d"]
        excess.append(np.abs(clean - result.output) ** 2)
        misses.append(np.sum(np.abs([*result.history, result.weights] - truth) ** 2, axis=1))
    assert_allclose(run.excess_mse, np.mean(excess, axis=0), rtol=1e-8)
    assert_allclose(run.excess_mse_std, np.std(excess, axis=0, ddof=int(trials > 1)), rtol=1e-6, atol=1e-7)
    assert_allclose(run.weight_error, np.mean(misses, axis=0), rtol=1e-8)
    return run


@pytest.mark.parametrize("rule", [*(LqLMS(q=q) for q in (1, 2, 2.7, 1000, np.inf)), LMS()], ids=repr)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"signal": signals.White(), "taps": 2},
        {"signal": signals.Binary(), "system": systems.Sparse(change_at=0.5), "start": "zero"},
        {"signal": signals.AR1(), "system": systems.Echo(), "taps": 70},
        {"signal": signals.White(), "system": systems.Random(change_at=0.3), "taps": 1023},
        {"signal": signals.White(), "taps": 1025},
        {"signal": signals.White(complex_valued=True), "system": [1j, 2, 3]},
        {"signal": np.sin(np.arange(500.0) ** 2) * np.repeat([1e-4, 1], 250), "system": np.arange(9)},
    ],
    ids=["paper", "short", "binary", "long", "longest in lanes", "too long for lanes", "complex", "arrays"],
)
def test_a_run_is_the_statistics_of_its_trials(rule, settings):
    run = assert_is_its_trials(rule, trials=23, iterations=600, **settings)
    assert_array_equal(run.weight_error_iterations, np.arange(0, 601, 3))


@pytest.mark.parametrize("kind", lqlms.rules.BUILT_IN[2:])
def test_every_rule(kind):
    assert_is_its_trials(kind(), system=systems.Random(change_at=0.5))


@pytest.mark.parametrize("rule", [GNGD(), MMax(), RLS()], ids=repr)
@pytest.mark.parametrize(
    "settings",
    [
        {"taps": 1, "trials": 1, "iterations": 1},
        {"taps": 8, "trials": 23, "iterations": 431, "signal": signals.Binary(), "start": "zero"},
        {"taps": 257, "trials": 3, "signal": signals.White()},
        {"system": [1j, 2, 3]},
    ],
    ids=["least", "two batches with ties", "too long to take turns", "complex system on real input"],
)
def test_any_size(rule, settings):
    assert_is_its_trials(rule, **settings)


@pytest.mark.parametrize("rule", [LMS(mu=0.02), LqLMS(), LqLMS(q=3), LqLMS(q=np.inf)], ids=repr)
def test_fixed_point_over_several_stretches_of_words_read_ahead(rule):
    assert_is_its_trials(FixedPoint(rule, data_bits=12), iterations=1300, signal=signals.White())


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_is_kept_up_for_a_rule_that_reads_no_other(level):
    def step(self, w, x, d, memory):
        y = w @ x
        w += 0.05 / (1 + self.level) * (d - y) * x
        return y

    names = tuple(level if name == "level" else name for name in step.__code__.co_names)
    step.__code__ = step.__code__.replace(co_names=names)
    rule = type("Mine", (Rule,), {"step": step})()
    assert_is_its_trials(rule)

    x, d = np.random.default_rng(0).standard_normal((2, 100))
    w, line, levels, recent_desired = np.zeros(3), np.zeros(3), dict.fromkeys(LEVELS, 0.0), 0.0
    for sample, desired in zip(x, d, strict=True):
        line, recent_desired = (
            np.append(sample, line[:-1]),
            recent_desired + (desired**2 - recent_desired) / 32,
        )
        levels |= {"power": line @ line, "peak_power": max(levels["peak_power"], line @ line), "damping": 1}
        levels["peak_desired"], error = max(levels["peak_desired"], recent_desired), desired - w @ line
        w += 0.05 / (1 + levels[level]) * error * line
        levels["recent_error_power"] += (error**2 - levels["recent_error_power"]) / 32
    assert_allclose(adapt(rule, x, d, 3).weights, w, rtol=1e-12)


class TwoViews(Rule):
    def make_memory(self, taps, dtype):
        both = np.zeros((2, taps), order="F")
        return both, both[1]

    def step(self, w, x, d, memory):
        both, second = memory
        y = w @ x
        both[1] = 0.5 * both[1] + 0.02 * (d - y) * x
        w += second
        return y


class OneBuffer(TwoViews):
    buffer = np.zeros((2, 6), order="F")

    def make_memory(self, taps, dtype):
        self.buffer[:] = 0
        return self.buffer, self.buffer[1]


@pytest.mark.parametrize("kind", [TwoViews, OneBuffer])
def test_each_trial_has_the_memory_that_its_rule_made(kind):
    assert_is_its_trials(kind())


class Fragile(Rule):
    """Its last update is infinite in the trials whose last sample is positive."""

    def step(self, w, x, d, memory):
        w[0] += np.inf if self.sample == 49 and x[0] > 0 else 0.0
        return d


def test_only_the_trials_that_end_on_infinite_weights_have_diverged():
    experiment = Experiment(rule=Fragile(), signal=signals.White(), iterations=50, trials=23)
    expected = np.count_nonzero(experiment.scenario.inputs(range(23), 0)[:, -1] > 0)
    assert 0 < expected < 23 and experiment.run().diverged == expected


def test_long_filters_report_progress_and_stop_after_each_trial():
    def stop_at_two(done, total):
        seen.append(done)
        if done == 2:
            raise InterruptedError

    seen = []
    with pytest.raises(InterruptedError):
        Experiment(rule=RLS(), taps=100, iterations=50).run(stop_at_two)
    assert seen == [0, 1, 2]
