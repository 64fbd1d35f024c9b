"""How far a prediction can be trusted. benchmarks/theory_accuracy.py measures what each verdict is worth."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from lqlms.engine.lanes import WIDTH
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording
from lqlms.simulation.ensemble import run_ensemble
from lqlms.simulation.scenario import Scenario
from lqlms.simulation.steady import operations
from lqlms.systems import Given
from lqlms.theory.floors import misadjustment
from lqlms.theory.moments import Moments, is_white
from lqlms.theory.tail import has_tail
from lqlms.theory.tuning import NOTCH, with_step

Trust = Literal["good", "rough", "poor"]

_GOOD_SHARE, _ROUGH_SHARE = 0.125, 0.5  # of the step limit
_GOOD_DB, _ROUGH_DB = 0.4, 2.0  # between the theory's floor and a short simulation's
_USUAL_DESCENT_DB = 40.0
_RARE_SHARE = 0.2
_MISS_DB = {"good": 1.0, "rough": 3.0}
_FALL_TRIALS, _FALL_OPERATIONS = 80, 2**28


class Fall(NamedTuple):
    """The predicted curve of the mean weight error that the start or a change of system brings."""

    error: np.ndarray
    noise_variance: float
    curve: np.ndarray


def judge(
    scenario: Scenario,
    rule: Rule,
    theory: Moments,
    limit: float,
    curve: np.ndarray,
    falls: Sequence[Fall],
    progress: Progress | None,
) -> tuple[Trust, str]:
    """A verdict and a sentence that gives the main reason for it."""
    verdict = _by_assumptions(scenario, rule, theory, limit, curve, progress)
    # Only the theory of a short filter on white input allows for the error's shape. Elsewhere, try it.
    if verdict[0] == "poor" or theory.overlap or has_tail(scenario):
        return verdict
    miss = max((_miss_db(scenario, rule, fall, progress) for fall in falls), default=0)
    if miss <= _MISS_DB[verdict[0]]:
        return verdict
    return "rough" if miss <= _MISS_DB["rough"] else "poor", (
        f"The theory misjudges how an error of this shape falls: a short simulation is {miss:.0f} dB away."
    )


def _miss_db(scenario: Scenario, rule: Rule, fall: Fall, progress: Progress | None) -> float:
    """How far some trials stray from the predicted fall, at worst."""
    taps, curve = scenario.taps, fall.curve
    samples = int(_FALL_OPERATIONS / operations(rule, taps))
    falling = int(np.sum(curve > 2 * curve[-1]))
    size = min(len(curve), samples // WIDTH, 2 ** falling.bit_length())  # a round size shares its draws
    if size < 8 * taps:
        return 0.0
    alone = scenario._replace(system=Given(fall.error), start="zero", iterations=size)
    trials = min(samples // size // WIDTH * WIDTH, _FALL_TRIALS)
    simulated = run_ensemble(alone, fall.noise_variance, rule, trials, progress).excess_mse
    edges = [0, *(size >> n for n in range((size // (4 * taps)).bit_length() - 1, 0, -1))]
    ratios = np.add.reduceat(simulated, edges) / np.add.reduceat(curve[:size], edges)
    return float(np.abs(10 * np.log10(ratios)).max())


def _by_assumptions(
    scenario: Scenario,
    rule: Rule,
    theory: Moments,
    limit: float,
    curve: np.ndarray,
    progress: Progress | None,
) -> tuple[Trust, str]:
    signal, taps, mu = scenario.signal, scenario.taps, rule.mu
    if isinstance(signal, Recording):
        return "poor", "A recording changes as it goes, and the theory takes the input to be steady."
    if theory.rare_share > _RARE_SHARE:
        return "poor", "Rare, nearly silent delay lines make huge steps, and the floor may not be finite."
    if not limit:
        return "poor", "No small step is stable for this rule on this input, so there is no floor."
    if mu > _ROUGH_SHARE * limit:
        return (
            "poor",
            f"The step is {'near' if mu < limit else 'past'} its limit, where rare bursts set the error.",
        )
    if has_tail(scenario) and not is_white(signal, taps):
        return (
            "poor",
            "The system is longer than the filter, and the theory takes what is left over to be white.",
        )
    nearby = math.exp(round(math.log(max(mu, 1e-9 * limit)) / NOTCH) * NOTCH)
    measured = misadjustment(signal, taps, with_step(rule, nearby), progress=progress)
    miss = abs(10 * math.log10(measured / theory.misadjustment(nearby)))
    if miss > _GOOD_DB:
        return "rough" if miss <= _ROUGH_DB else "poor", (
            f"Successive delay lines are too alike for the theory: its floor is off by about {miss:.1f} dB."
        )
    # A small error in the rate of descent adds up over a long one.
    with np.errstate(divide="ignore", invalid="ignore"):
        descent = min(300.0, 10 * np.log10(curve.max() / curve.min())) if curve.any() else 0.0
    strain = mu / limit * max(1, descent / _USUAL_DESCENT_DB)
    if strain > _GOOD_SHARE or descent > 2.5 * _USUAL_DESCENT_DB:
        return "rough" if strain <= _ROUGH_SHARE and descent < 300 else "poor", (
            "The theory takes successive delay lines to be independent, and misjudges a fast or deep fall."
        )
    if has_tail(scenario):
        return (
            "rough",
            "The system is longer than the filter, and the theory treats what is left over as noise.",
        )
    return (
        "good",
        "The step is small and the input steady, so delay lines act as if independent, as assumed.",
    )
