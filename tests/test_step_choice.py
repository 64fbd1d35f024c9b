"""Step limits and matched steps, checked by running the filters."""

import math

import numpy as np
import pytest
from scipy.signal import lfilter

from lqlms import (
    GNGD,
    LMS,
    RLS,
    AffineProjection,
    DeltaRule,
    Experiment,
    LqLMS,
    Rule,
    rules,
    signals,
    systems,
)
from lqlms.fixed_point import FixedPoint
from lqlms.rules.base import step_size
from lqlms.theory.matching import NoMatch

WHITE, COLOURED = signals.White(), signals.AR1(pole=0.9)
SIMULATED_LIMITS = {
    (6, 1): 1.395, (16, 1): 1.261, (64, 1): 1.191,
    (6, math.inf): 1.061, (16, math.inf): 0.555, (64, math.inf): 0.197,
}  # fmt: skip


def speech_like():
    """Syllables of a pitched, resonant sound, with pauses between them."""
    rng = np.random.default_rng(0)
    syllables = []
    for _ in range(16):
        drive = 0.05 * rng.standard_normal(1200)
        drive[:: rng.integers(40, 80)] += 1
        sound = lfilter([1], [1, -1.94 * np.cos(rng.uniform(0.2, 0.9)), 0.94], drive) * np.hanning(1200)
        syllables += [sound, 1e-3 * rng.standard_normal(rng.integers(100, 600))]
    return np.concatenate(syllables)


class SignOfError(Rule):
    mu = step_size()

    def gain(self, e):
        return self.mu * np.sign(e)

    def default_step(self, taps, power):
        return 0.002


def floor_db(experiment, rule):
    curve = experiment.replace(rule=rule).run().excess_mse
    return 10 * np.log10(curve[len(curve) // 2 :].mean())


def mismatch_db(experiment, rule):
    return abs(floor_db(experiment, experiment.matched_rule(rule)) - floor_db(experiment, experiment.rule))


@pytest.mark.parametrize(("taps", "q"), SIMULATED_LIMITS)
def test_limit_on_white_input(taps, q):
    limit = Experiment(rule=LqLMS(q=q), signal=WHITE, taps=taps).step_limit()
    assert limit == pytest.approx(SIMULATED_LIMITS[taps, q], rel=0.15)


@pytest.mark.parametrize("rule", [LqLMS(q=1), LqLMS(q=math.inf), LMS()], ids=repr)
def test_limit_of_a_long_filter_lies_between_decay_and_growth(rule):
    experiment = Experiment(rule=rule, signal=WHITE, taps=512, iterations=60_000, trials=2, noise_variance=0)
    limit = experiment.step_limit()
    below, above = (
        experiment.replace(rule=rule.replace(mu=limit * k)).run().weight_error for k in (0.87, 1.17)
    )
    assert below[-1] < below[0] < above[-1]


def test_limits_known_exactly():
    assert Experiment(rule=LqLMS(q=2), signal=speech_like()).step_limit() == 2
    binary = Experiment(rule=LqLMS(q=math.inf), signal=signals.Binary(), taps=10)
    assert binary.step_limit() == pytest.approx(2 / 10, rel=0.04)
    assert binary.replace(rule=LMS(), taps=3000).step_limit() == pytest.approx(2 / 3000, rel=0.04)


@pytest.mark.parametrize("taps", [6, 24])
def test_an_input_on_which_no_small_step_is_stable(taps):
    signal = signals.Sinusoid(period=8, noise_variance=0.001)
    experiment = Experiment(
        rule=LqLMS(q=math.inf, mu=0.2), signal=signal, taps=taps, iterations=400_000, trials=4
    )
    weight_error = experiment.run().weight_error
    assert experiment.step_limit() == 0 and weight_error[-1] > 10 * weight_error[0]
    with pytest.raises(NoMatch, match="No small step is stable for q = ∞"):
        experiment.replace(rule=LqLMS(mu=0.1)).matched_step(LqLMS(q=math.inf))


@pytest.mark.parametrize("taps", [6, 24])
def test_a_pure_tone_has_stable_steps_although_it_excites_two_directions(taps):
    experiment = Experiment(signal=signals.Sinusoid(period=11.3, noise_variance=0), taps=taps)
    assert experiment.step_limit() > 1


@pytest.mark.parametrize("rule", [LqLMS(q=1), LqLMS(q=4), LqLMS(q=math.inf), LMS()], ids=repr)
@pytest.mark.parametrize(
    ("signal", "taps"),
    [(signals.AR1(pole=0.99), 6), (COLOURED, 64), (speech_like(), 64)],
    ids=["6", "64", "speech"],
)
def test_the_limit_is_safe_and_not_timid_where_theory_is_optimistic(rule, signal, taps):
    experiment = Experiment(
        rule=rule,
        signal=signal,
        taps=taps,
        system=systems.Echo(),
        start="zero",
        iterations=20_000,
        trials=20,
        seed=5,
    )
    limit = experiment.step_limit()
    room = 6 if isinstance(signal, np.ndarray) else 3  # on speech, bursts come long before lasting divergence
    at_limit, beyond = (experiment.replace(rule=rule.replace(mu=limit * k)).run().diverged for k in (1, room))
    assert at_limit == 0 < beyond


def test_limit_of_rules_without_theory():
    projection = Experiment(rule=AffineProjection(order=2), signal=COLOURED)
    assert 1.4 < projection.step_limit() < 2
    assert 1.4 < Experiment(rule=FixedPoint(LqLMS()), signal=WHITE).step_limit() < 2
    forgetting = Experiment(rule=RLS(), signal=WHITE).step_limit()
    assert (
        forgetting < 0.9
        and not Experiment(rule=RLS(forgetting=max(forgetting, 0.01)), signal=WHITE).run().diverged
    )


@pytest.mark.parametrize("rule", [LqLMS(q=1), LqLMS(q=2), LqLMS(q=3), LMS()], ids=repr)
def test_matching_on_the_papers_experiment(rule):
    assert mismatch_db(Experiment(iterations=24_000), rule) < 0.3


@pytest.mark.parametrize("rule", [LqLMS(q=1), LqLMS(q=math.inf)], ids=repr)
@pytest.mark.parametrize(("taps", "mu"), [(6, 0.2), (6, 0.8), (24, 0.3)])
def test_matching_on_coloured_input(rule, taps, mu):
    experiment = Experiment(rule=LqLMS(mu=mu), signal=COLOURED, taps=taps, iterations=24_000, trials=40)
    assert mismatch_db(experiment, rule) < 0.5


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, RLS()),
        ({}, AffineProjection(order=2)),
        ({}, SignOfError()),
        ({}, GNGD()),
        ({}, FixedPoint(LqLMS(q=1), data_range=16)),  # wide enough that d is never clipped
        ({"rule": RLS(forgetting=0.97)}, LqLMS(q=math.inf)),
        ({"rule": SignOfError(mu=0.005)}, LqLMS(q=1)),
        ({"signal": signals.White(complex_valued=True)}, LqLMS(q=math.inf)),
        ({"signal": signals.AR1(pole=0.5), "system": [1, 1, 1, 1, 1, 1, 0.2]}, LqLMS(q=math.inf)),
        ({"signal": speech_like(), "iterations": 80_000, "trials": 12}, LqLMS(q=1)),
        ({"taps": 2, "start": "zero"}, LqLMS(q=1)),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_matching_elsewhere(settings, rule):
    assert (
        mismatch_db(Experiment(**{"rule": LqLMS(mu=0.2), "signal": WHITE, "trials": 40} | settings), rule)
        < 0.5
    )


@pytest.mark.parametrize(
    "rule",
    [kind() for kind in rules.BUILT_IN if kind is not DeltaRule] + [DeltaRule(activation="tanh")],
    ids=repr,
)
@pytest.mark.parametrize("unit", [1e-4, 1e3])
def test_every_rule_is_matched_whatever_the_unit(rule, unit):
    """The system is weak enough for the delta rule's element to be linear, and for LMF to start well."""
    gain = min(1, 0.02 / unit) if isinstance(rule, DeltaRule) else 1
    mu = 0.02 if isinstance(rule, rules.LMF) else 0.2
    experiment = Experiment(
        rule=LqLMS(mu=mu), signal=signals.White(variance=unit**2), system=gain * np.linspace(-0.5, 0.5, 6),
        start="zero", noise_variance=0.1 * (gain * unit) ** 2, iterations=16_000, trials=20,
    )  # fmt: skip
    assert mismatch_db(experiment, rule) < 0.5


def test_a_step_that_fails_at_the_start_is_no_match():
    """Least mean fourth would hold this floor at a step near 0.2, if every trial could get there."""
    experiment = Experiment(rule=LqLMS(mu=0.035), iterations=60_000)
    assert experiment.replace(rule=rules.LMF(mu=0.15), iterations=300).run().diverged
    with pytest.raises(NoMatch, match="so high a floor"):
        experiment.matched_step(rules.LMF())


def test_a_step_past_the_safe_limit_is_no_match():
    experiment = Experiment(
        rule=LqLMS(mu=0.1), signal=signals.White(variance=0.005), system=systems.Random(), start="zero",
        noise_variance=0.001, iterations=40_000, trials=40,
    )  # fmt: skip
    assert experiment.replace(rule=rules.LMF(mu=853)).run().diverged  # where its floor would match
    with pytest.raises(NoMatch, match="too near to diverging"):
        experiment.matched_step(rules.LMF())


def test_a_slow_creep_is_not_taken_for_a_floor():
    """Both rules seem to level off within 8000 iterations, far above where they end."""
    matched = Experiment().matched_rule(rules.SetMembership())
    assert 10 * np.log10(Experiment(rule=matched, iterations=60_000).run().floor) == pytest.approx(
        -29.4, abs=0.4
    )
    with pytest.raises(NoMatch):
        Experiment(rule=LqLMS(mu=0.1), signal=COLOURED, taps=8).matched_step(rules.LMF())


def test_a_match_depends_on_neither_the_noise_level_nor_the_step_given():
    step = Experiment().matched_step(LqLMS(q=1))
    assert Experiment(noise_variance=0).matched_step(LqLMS(q=1, mu=1.9)) == step
    assert Experiment(system=systems.Ones(change_at=0.5)).matched_rule(LqLMS(q=1)) == LqLMS(q=1, mu=step)
    assert Experiment().matched_step(LqLMS(q=math.inf)) == 0.127


class Fixed(Rule):
    def gain(self, e):
        return 0.01 * e


class Leaky(LMS):
    def leak(self):
        return 0.9


@pytest.mark.parametrize(
    ("settings", "rule", "reason"),
    [
        ({"rule": LqLMS(mu=2.5)}, LqLMS(q=1), "diverges at this step"),
        ({"rule": LqLMS(mu=0)}, LqLMS(q=1), "does not adapt"),
        ({"rule": LqLMS(mu=1.5), "signal": COLOURED}, LMS(), "so high a floor"),
        ({}, Leaky(), "so low a floor"),
        ({}, Fixed(), "no step to tune"),
        ({"noise_variance": 0}, RLS(), "no floor to match"),
    ],
)
def test_it_says_why_there_is_no_match(settings, rule, reason):
    with pytest.raises(NoMatch, match=reason):
        Experiment(**settings).matched_step(rule)


def test_a_bad_rule_is_named():
    with pytest.raises(ValueError, match="rule must be a rule such as .*; got 'NLMS'"):
        Experiment().matched_step("NLMS")
