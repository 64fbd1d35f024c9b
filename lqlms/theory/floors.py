"""The steady-state excess MSE of any rule: from theory where that holds, and from simulation elsewhere."""

import math

import numpy as np

from lqlms.cache import shared
from lqlms.engine.lanes import WIDTH
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording, Signal
from lqlms.simulation.ensemble import run_ensemble
from lqlms.simulation.scenario import Scenario
from lqlms.simulation.steady import LAP, LongTrial, lap, noise_only, operations
from lqlms.theory.convergence import is_gliding, summarize
from lqlms.theory.moments import Moments, moments_of, why_no_theory
from lqlms.theory.tail import has_tail
from lqlms.theory.tuning import Dial

_FRAMES = 16
_MOST_OPERATIONS = 2**31  # for one floor, unless the first two stretches alone take more
_MOST_SAMPLES = 2**21
_LEVEL = 1.12  # half a dB from one stretch to the next


def scales_with_noise(scenario: Scenario, rule: Rule) -> bool:
    """Whether the floor is the noise variance times a number that the input and the rule alone decide."""
    return not (why_no_theory(scenario, rule) or isinstance(scenario.signal, Recording) or has_tail(scenario))


@shared
def misadjustment(signal: Signal, taps: int, rule: Rule, *, progress: Progress | None = None) -> float:
    """That number: the theory's, times the ratio of a short simulation to the theory of that simulation.

    The ratio puts back what assuming independent delay lines leaves out. It need not wait for slow modes,
    and they are the ones for which the assumption holds.
    """
    theory, mu = moments_of(signal, taps, rule, progress), rule.mu
    steady = theory.misadjustment(mu)
    if steady < 0.01:
        return steady
    if mu > 0.9 * theory.limit:
        return simulated_floor(noise_only(signal, taps), 1.0, rule, progress=progress)[0]
    trial = LongTrial(noise_only(signal, taps), 1.0, rule, True, progress)
    laps: list[float] = []
    for more in 1, 3:
        laps += trial.frames(more, LAP)
        if math.inf in laps:
            return math.inf
        expected, scatter = _mean_from_rest(theory, mu, len(laps) * LAP)
        surprise = math.log(np.mean(laps) / expected)
        if scatter < 0.01 or not 2 * scatter < abs(surprise) < 6 * scatter:
            break
    # What the trial's own scatter could explain is not believed.
    return steady * math.exp(surprise * surprise**4 / (surprise**4 + (3 * scatter) ** 4))


def _mean_from_rest(theory: Moments, mu: float, samples: int) -> tuple[float, float]:
    """The mean excess error of a trial that starts at the true weights, and its relative standard error."""
    transition, end = theory.transition(mu, 1.0)[:-1, :-1], theory.steady(mu)
    # The curve is the floor less a transient, whose sum is a geometric series.
    fallen = end - np.linalg.matrix_power(transition, samples) @ end
    mean = theory.readout @ (end - np.linalg.solve(np.eye(len(end)) - transition, fallen) / samples)
    # Each mode on K's diagonal is the square of a Gaussian that forgets itself at the mode's own rate.
    sizes = theory.coordinates.identity
    shares, lifetimes = (
        theory.readout * end / (theory.readout @ end),
        samples * mu * theory.decay.diagonal() / 2,
    )
    variances = (2 * shares**2 / np.maximum(lifetimes, 1))[sizes > 0] / sizes[sizes > 0]
    return float(mean), math.sqrt(variances.sum())


def uphill_of(dial: Dial, scenario: Scenario, progress: Progress | None) -> int:
    """1 if the floor rises along the dial, as it does with μ, and −1 if it falls."""
    if dial.name == "mu":
        return 1
    below, above = (
        simulated_floor(
            scenario._replace(iterations=1),
            dial.noise_variance,
            dial.rule(dial.home + shift),
            progress=progress,
        )[0]
        for shift in (-1, 1)
    )
    return 1 if above > below else -1


@shared
def floor_in_run(
    scenario: Scenario, noise_variance: float, rule: Rule, *, progress: Progress | None = None
) -> float | None:
    """The floor that a few of the experiment's own trials show, or ∞; None if they show none.

    A rule with no theory may have no lasting floor either: one that tunes its own step goes on changing.
    """
    samples = min(2 * LAP, _MOST_OPERATIONS / 4 / operations(rule, scenario.taps))
    trials = int(samples // scenario.iterations // WIDTH * WIDTH)
    if not trials:
        return None
    run = run_ensemble(scenario, noise_variance, rule, min(trials, 200), progress)
    summary = summarize(run)
    if run.diverged:
        return math.inf
    level = run.excess_mse[(summary.since + scenario.iterations) // 2 :]
    is_early = summary.settled and 3 * (summary.time or 0) < 2 * len(level)
    if not is_early:
        return None
    if not (rule.kernel().step or rule.initial_state(scenario.taps)):
        # With no state to go on changing, a level that a long trial leaves behind was only a slow creep.
        lasting, _ = simulated_floor(scenario._replace(iterations=1), noise_variance, rule, progress=progress)
        if lasting * _LEVEL**2 < level.mean():
            return None
    return float(level.mean())


@shared
def simulated_floor(
    scenario: Scenario, noise_variance: float, rule: Rule, *, progress: Progress | None = None
) -> tuple[float, bool]:
    """The floor, or ∞, and whether the trial levelled off there. It runs in stretches that double in length.

    The scenario's own starting weights show a rule that stalls; the true ones spare a slow rule the way down.
    """
    is_recording = isinstance(scenario.signal, Recording)
    cost = operations(rule, scenario.taps)
    first = len(lap(scenario.signal)) if is_recording else max(8 * scenario.taps, min(2**15, 2**28 // cost))
    most = min(_MOST_SAMPLES, _MOST_OPERATIONS / cost)
    for from_truth in False, True:
        trial, length = LongTrial(scenario, noise_variance, rule, from_truth, progress), int(first)
        last = sum(trial.frames(1, length))
        while True:
            frames, weight_errors = np.array(
                [(frame, trial.weight_error) for frame in trial.frames(_FRAMES, -(-length // _FRAMES))]
            ).T
            floor = float(np.sum(frames / _FRAMES))
            if floor == math.inf or (trial.diverged and floor > 1e3 * max(last, noise_variance)):
                return math.inf, True
            if floor / _LEVEL <= last <= floor * _LEVEL and not is_gliding(weight_errors):
                return floor, True
            if 4 * length > (most if from_truth else most / 4):
                break
            last, length = floor, 2 * length
    return floor, floor / 2 <= last <= 2 * floor and not is_gliding(weight_errors)
