"""Predicted curves, against closed forms, a plain loop and large simulations."""

import math

import numpy as np
import pytest

from lqlms import LMS, Experiment, LqLMS, Rule, adapt, direction, signals, systems
from lqlms.rules.base import step_size
from lqlms.simulation.batch import trial_data
from lqlms.theory.directions import sample_directions
from lqlms.theory.prediction import NoTheory

WHITE = signals.White()
PAPER = {
    LqLMS(q=math.inf, mu=0.127): ([-23.6, -27.1, -29.1, -29.4, -29.4], 800),
    LqLMS(q=2, mu=0.2): ([-20.5, -23.2, -27.0, -29.2, -29.4], 1700),
    LqLMS(q=1, mu=0.149): ([-19.5, -21.1, -24.0, -27.7, -29.3], 3000),
}  # from an independent simulation of 3000 trials
WINDOWS = (400, 600), (900, 1100), (1900, 2100), (3900, 4100), (7000, 8000)


def worst_miss_db(experiment, windows=20):
    predicted, simulated = (
        result.excess_mse.reshape(windows, -1).mean(axis=1)
        for result in (experiment.predict(), experiment.run())
    )
    return np.abs(10 * np.log10(predicted / simulated)).max()


@pytest.mark.parametrize("rule", PAPER, ids=repr)
def test_the_papers_experiment(rule):
    levels, time = PAPER[rule]
    prediction = Experiment(rule=rule).predict()
    predicted = [10 * np.log10(prediction.excess_mse[first:stop].mean()) for first, stop in WINDOWS]
    assert predicted == pytest.approx(levels, abs=0.5)
    assert 10 * np.log10(prediction.floor) == pytest.approx(-29.4, abs=0.2)
    assert prediction.convergence_time == pytest.approx(time, rel=0.15)
    assert (prediction.stable, prediction.trust) == (True, "good")


@pytest.mark.parametrize(
    "rule",
    [LqLMS(q=q, mu=mu) for q in (1, 2, 4, math.inf) for mu in (0.1, 0.2)] + [LMS(mu=0.02)],
    ids=repr,
)
def test_white_input_at_six_taps(rule):
    assert worst_miss_db(Experiment(rule=rule, signal=WHITE, iterations=400, trials=1000), 10) < 0.5


@pytest.mark.parametrize("rule", [LqLMS(q=1, mu=0.1), LqLMS(mu=0.1), LMS(mu=0.015)], ids=repr)
@pytest.mark.parametrize("system", [[1] * 6, [1, 1, -1, -1, 1, 1]], ids=str)
def test_an_error_that_is_alike_in_neighbouring_taps(rule, system):
    experiment = Experiment(rule=rule, signal=WHITE, system=system, start="zero", iterations=600, trials=2000)
    assert worst_miss_db(experiment) < 0.4


@pytest.mark.parametrize(("q", "taps", "iterations"), [(2, 64, 8000), (math.inf, 16, 1000)])
def test_a_fall_that_outruns_its_theory_is_not_trusted(q, taps, iterations):
    experiment = Experiment(
        rule=LqLMS(q=q, mu=0.056),
        signal=signals.AR1(pole=0.5),
        taps=taps,
        start="zero",
        iterations=iterations,
    )
    assert worst_miss_db(experiment) > 5 and experiment.predict().trust == "poor"


@pytest.mark.parametrize("change_at", [None, 0.5])
def test_a_long_filter_that_lags_its_theory_is_not_trusted(change_at):
    experiment = Experiment(
        rule=LqLMS(q=math.inf, mu=0.1), signal=WHITE, system=systems.Ones(change_at=change_at), taps=64,
        start="offset" if change_at else "zero", iterations=16_000,
    )  # fmt: skip
    assert worst_miss_db(experiment, 80) > 3 and experiment.predict().trust == "poor"
    scattered = experiment.replace(system=systems.Random(change_at=change_at), rule=LqLMS(mu=0.1))
    assert worst_miss_db(scattered) < 1 and scattered.predict().trust == "good"


@pytest.mark.parametrize(
    ("q", "misadjustment"), [(1, 0.120), (1.5, 0.084), (2, 0.079), (4, 0.095), (math.inf, 0.180)]
)
def test_misadjustment_on_white_input(q, misadjustment):
    prediction = Experiment(rule=LqLMS(q=q, mu=0.1), signal=WHITE, noise_variance=2).predict()
    assert prediction.floor == pytest.approx(2 * misadjustment, rel=0.03)


@pytest.mark.parametrize("taps", [1, 5, 40, 256])
def test_lms_floor_has_the_textbook_value_for_gaussian_input(taps):
    mu = 0.05 / taps
    prediction = Experiment(rule=LMS(mu=mu), signal=signals.White(variance=4), taps=taps).predict()
    assert prediction.floor == pytest.approx(0.01 * 4 * mu * taps / (2 - 4 * mu * (taps + 2)), rel=0.04)


@pytest.mark.parametrize(
    "settings",
    [
        {"system": systems.Random(), "start": "zero"},
        {"system": systems.Random(change_at=0.5), "start": "zero"},
        {"system": systems.Random(change_at=0.05)},
        {"system": [1, -1, 1, 0.5, 0.5, 0.3, 0.2, 0.1]},
        {"signal": signals.White(complex_valued=True), "system": [1j, 1, -1j, 0, 0, 2], "start": "zero"},
        {"signal": signals.Sinusoid(complex_valued=True, noise_variance=0.1)},
        {"signal": signals.AR1(pole=0.5, complex_valued=True), "taps": 20},
        {"signal": signals.Binary(), "rule": LqLMS(q=math.inf, mu=0.03)},
        {"signal": signals.Sinusoid(), "taps": 32},
        {"taps": 100, "iterations": 4000},
        {"taps": 2},
    ],
    ids=repr,
)
def test_other_experiments(settings):
    usual = {"rule": LqLMS(q=3, mu=0.1), "signal": WHITE, "iterations": 1000, "trials": 300}
    assert worst_miss_db(Experiment(**usual | settings), 10) < 0.7


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "signal": signals.AR1(pole=0.5, complex_valued=True),
            "system": systems.Given([1j] * 6, change_at=0.5),
        },
        {"signal": signals.AR1(pole=0.5), "taps": 24, "rule": LqLMS(mu=0.1)},
        {"signal": signals.AR1(pole=0.5), "system": [1.0] * 7, "rule": LqLMS(mu=0.02)},
    ],
    ids=repr,
)
def test_mean_weights_follow_the_mean_of_many_trials(settings):
    experiment = Experiment(
        **{"rule": LqLMS(q=math.inf, mu=0.03), "start": "zero", "iterations": 600} | settings
    )
    rule, trials = experiment.rule, range(200)
    data = map(trial_data(experiment.scenario, 0.01, rule, trials), trials)
    mean = np.mean([adapt(rule, history=True, **options).history for options in data], axis=0)
    assert np.abs(experiment.predict().weights - mean)[40:].max() < 0.1 * np.abs(mean).max()


def test_weights_from_a_given_start_and_of_a_long_filter():
    prediction = Experiment(rule=LqLMS(mu=0.5), signal=WHITE, taps=200, iterations=20_000).predict()
    at, weights = prediction.weight_iterations, prediction.weights_from(np.zeros(200))
    assert weights.shape == (len(at), 200) and weights.size <= 2**20
    assert weights.mean(axis=1) == pytest.approx(1 - (1 - 0.5 / 200) ** at, abs=0.02)
    assert np.allclose(prediction.weights, 1)
    with pytest.raises(ValueError, match="start must have one entry for each of the 200 taps; got 3"):
        prediction.weights_from([0, 0, 0])


def test_time_to_converge_may_lie_beyond_the_run():
    experiment = Experiment(rule=LqLMS(mu=0.001), signal=WHITE, iterations=100)
    prediction = experiment.predict()
    exact = math.log(2 / prediction.floor) * 6 / 0.002  # from 6/3, at the rate 2μ/L
    assert prediction.convergence_time == pytest.approx(exact, rel=0.05)


def test_no_noise_no_step_and_too_large_a_step():
    quiet = Experiment(noise_variance=0).predict()
    assert (quiet.floor, quiet.convergence_time) == (0, None)
    still = Experiment(rule=LqLMS(mu=0)).predict()
    assert still.excess_mse == pytest.approx(still.floor) and still.floor == pytest.approx(
        6 * 0.51 / 3, rel=0.01
    )
    wild = Experiment(rule=LqLMS(mu=5)).predict()
    assert (wild.stable, wild.floor, wild.convergence_time, wild.trust) == (False, math.inf, None, "poor")
    assert wild.excess_mse[-1] == math.inf and not np.isnan(wild.excess_mse).any()


@pytest.mark.parametrize(
    ("settings", "trust", "reason"),
    [
        ({"signal": signals.AR1(), "rule": LqLMS(mu=0.2)}, "rough", "too alike"),
        ({"signal": signals.AR1(), "rule": LqLMS(mu=0.8)}, "poor", "too alike"),
        ({"signal": signals.AR1(), "rule": LMS(mu=0.06)}, "poor", "past its limit"),
        ({"signal": WHITE, "taps": 1, "rule": LqLMS(mu=0.1, regularization=0)}, "poor", "nearly silent"),
        ({"signal": WHITE, "taps": 2, "rule": LqLMS(mu=0.1, regularization=0)}, "poor", "nearly silent"),
        ({"signal": WHITE, "noise_variance": 0}, "poor", "deep"),
        ({"signal": np.sin(np.arange(5000) ** 1.5), "rule": LqLMS()}, "poor", "recording"),
        ({"signal": signals.AR1(), "system": np.ones(9)}, "poor", "longer than the filter"),
        ({"signal": signals.Sinusoid(period=8, noise_variance=0.001)}, "poor", "No small step"),
    ],
)
def test_a_prediction_says_when_its_assumptions_fail(settings, trust, reason):
    prediction = Experiment(**settings).predict()
    assert prediction.trust == trust and reason in prediction.note


def test_a_step_that_theory_alone_would_allow_is_not_called_stable():
    experiment = Experiment(signal=signals.AR1(), rule=LMS(mu=0.08))
    assert experiment.run().diverged and not experiment.predict().stable


class Cubed(LqLMS):
    def kernel(self):
        return super().kernel()._replace(gain=Cubed.gain)

    def gain(self, e):
        return self.mu * e**3


class Leaky(LMS):
    def leak(self):
        return 0.999


class OwnNagumoNoda(Rule):
    normalized = True
    mu = step_size()

    def gain(self, e):
        return self.mu * e

    def direction(self, x):
        return np.sign(x)


@pytest.mark.parametrize("rule", [Cubed(mu=0.1), Leaky(mu=0.01)], ids=repr)
def test_a_subclass_that_changes_the_update_has_no_theory(rule):
    with pytest.raises(NoTheory, match="no theory"):
        Experiment(rule=rule).predict()


def test_a_users_rule_of_the_right_form_has_theory():
    own, built_in = (Experiment(rule=rule).predict() for rule in (OwnNagumoNoda(mu=0.1), LqLMS(q=1, mu=0.1)))
    assert own.excess_mse == pytest.approx(built_in.excess_mse, rel=1e-6)


class Motionless(OwnNagumoNoda):
    def direction(self, x):
        return 0 * x


def test_limits_of_the_theory_are_named():
    with pytest.raises(ValueError, match="must be finite and not always zero"):
        Experiment(rule=Motionless(mu=0.1)).predict()
    with pytest.raises(NoTheory, match="2,048 taps; got 5,000"):
        Experiment(taps=5000).predict()
    with pytest.raises(NoTheory, match="all zeros"):
        Experiment(signal=np.zeros(100)).predict()


@pytest.mark.parametrize("q", [1, 2, 3, math.inf])
@pytest.mark.parametrize("stride", [1, 5])
def test_sampled_directions_are_those_of_their_delay_lines(q, stride):
    x = np.random.default_rng(0).standard_normal(800).view(complex)
    x[200:] *= 1000  # a rise at which the guard would clear the weights of a real filter
    ((lines, moves),) = sample_directions(LqLMS(q=q, mu=1, regularization=1e-9), x, 4, stride)
    assert len(lines) == 397 // stride
    assert moves == pytest.approx(np.array([direction(line, q) for line in lines]), abs=1e-10)


@pytest.mark.parametrize("method", ["predict", "step_limit", "matched_step"])
def test_slow_work_can_be_cancelled_and_leaves_nothing_behind(method):
    def stop(done, total):
        raise KeyboardInterrupt

    experiment = Experiment(signal=signals.White(variance=len(method)), taps=20, rule=LqLMS(q=1, mu=0.1))
    arguments = [LqLMS()] * (method == "matched_step")
    with pytest.raises(KeyboardInterrupt):
        getattr(experiment, method)(*arguments, progress=stop)
    assert experiment.predict().stable
