"""The step at which one rule ends at the same excess MSE as another."""

import functools
import math
from collections.abc import Callable

from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording
from lqlms.simulation.ensemble import check_data_type
from lqlms.simulation.scenario import Scenario
from lqlms.theory.directions import linear_form
from lqlms.theory.floors import floor_in_run, misadjustment, scales_with_noise, simulated_floor, uphill_of
from lqlms.theory.stability import has_margin, starts_well, step_limit
from lqlms.theory.tail import has_tail
from lqlms.theory.tuning import NOTCH, Dial, step_of, step_owner

_MOST_NOTCHES = 48
_FINEST = 1 / 64
_WIDEST_GAP = math.log(1.7)  # between two floors that a straight line may join
_JUMP = math.log(4)  # between the closest steps tried: no step has a floor in between
_CLOSE_ENOUGH = math.log(10) * 0.02  # 0.2 dB


class NoMatch(ValueError):
    """No step gives the rule the experiment's floor. The message says why."""


def matched_step(
    scenario: Scenario, noise_variance: float, own: Rule, rule: Rule, progress: Progress | None = None
) -> float:
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a rule such as LqLMS(q=2); got {rule!r:.60}")
    signal, taps, endless = scenario.signal, scenario.taps, scenario._replace(iterations=1)
    try:
        check_data_type(scenario, own)
        check_data_type(scenario, rule)
        dial = Dial(rule, scenario, noise_variance)
    except ValueError as reason:
        raise NoMatch(str(reason)) from None
    by_ratio = scales_with_noise(scenario, own) and scales_with_noise(scenario, rule)
    if not (signal.power and (by_ratio or noise_variance or has_tail(scenario))):
        raise NoMatch("With no noise or no input there is no floor to match.")
    step = step_of(own)
    if step == 0 and step_owner(own).step_name == "mu":
        raise NoMatch(f"At μ = 0, {own.label} does not adapt, so it has no floor to match.")

    unit = 1.0 if by_ratio else noise_variance

    def is_simulated(rule: Rule) -> bool:
        return not (linear_form(rule) or isinstance(signal, Recording))

    def floor(rule: Rule) -> tuple[float, bool]:
        if is_simulated(rule):
            if not starts_well(endless, noise_variance, rule, progress=progress):
                return math.inf, True
            seen = floor_in_run(scenario, noise_variance, rule, progress=progress)
            if seen is not None:
                return seen, True
        if not scales_with_noise(scenario, rule):
            return simulated_floor(endless, noise_variance, rule, progress=progress)
        if not (limit := step_limit(scenario, noise_variance, rule, progress)):
            raise NoMatch(f"No small step is stable for {rule.label} on this input.")
        if rule.mu >= limit and rule is not own:
            return math.inf, True
        return unit * misadjustment(signal, taps, rule, progress=progress), True

    target, is_known = floor(own)
    if target == math.inf:
        raise NoMatch(f"{own.label} diverges at this step, so it has no floor to match.")
    if not (is_known and target):
        raise NoMatch(f"{own.label} does not level off in the time allowed, so its floor is not known.")
    is_same_kind = type(own) is type(rule)
    if step is not None and is_same_kind and Dial(own, scenario, noise_variance).default == dial.default:
        return step

    @functools.cache
    def gap(notch: float) -> float:
        return math.log(max(floor(dial.rule(notch * NOTCH))[0] / target, 1e-300))

    uphill = uphill_of(dial, scenario, progress)
    near, far = _bracket(gap, round(dial.home / NOTCH), uphill)
    if gap(near) * gap(far) > 0 or abs(gap(near) - gap(far)) > _JUMP or math.inf in (gap(near), gap(far)):
        if abs(gap(near)) < _CLOSE_ENOUGH:
            return dial.step(near * NOTCH)
        raise NoMatch(_explain(rule, dial.step(near * NOTCH), gap(near)))
    if not all(floor(dial.rule(notch * NOTCH))[1] for notch in (near, far)):
        raise NoMatch(f"{rule.label} does not level off near that floor in the time allowed.")
    position = (near + (far - near) * gap(near) / ((gap(near) - gap(far)) or 1)) * NOTCH
    if is_simulated(rule) and not has_margin(endless, noise_variance, dial, position, uphill, progress):
        raise NoMatch(f"At the step that gives it that floor, {rule.label} is too near to diverging.")
    return dial.step(position)


def _bracket(gap: Callable[[float], float], start: int, uphill: int) -> tuple[float, float]:
    """Two close notches on either side of a zero of `gap`, the nearer first; or the nearest notch, twice."""
    here: float = start
    best, side = here, math.copysign(1, gap(start))
    while True:
        # A floor is roughly in proportion to the step, which tells how far to go.
        ahead = here - uphill * side * math.ceil(min(4, abs(gap(here)) / NOTCH) or 1)
        if gap(ahead) * side <= 0:
            break
        best = min(best, ahead, key=lambda notch: abs(gap(notch))) if gap(best) < math.inf else ahead
        if abs(ahead - start) > _MOST_NOTCHES or abs(ahead - best) >= 12:
            here, ahead = start, _look_closer(gap, best, side)
            if gap(ahead) * side > 0:
                return ahead, ahead
            break
        here = ahead
    while (width := abs(ahead - here)) > 1 or (width > _FINEST and abs(gap(ahead) - gap(here)) > _WIDEST_GAP):
        middle = (here + ahead) // 2 if width >= 2 else (here + ahead) / 2
        here, ahead = (middle, ahead) if gap(middle) * side > 0 else (here, middle)
    return (here, ahead) if abs(gap(here)) <= abs(gap(ahead)) else (ahead, here)


def _look_closer(gap: Callable[[float], float], best: float, side: float) -> float:
    """A floor that falls and then rises again, as a rule stalls, can dip between the notches tried."""
    for reach in 2, 1, 0.5, 0.25:
        if 0 < gap(best) * side < math.inf:
            best = min(best, best - reach, best + reach, key=lambda notch: gap(notch) * side)
    return best


def _explain(rule: Rule, step: float, gap: float) -> str:
    if gap == math.inf:
        return f"{rule.label} diverges on this input at every step tried."
    return (
        f"No stable step gives {rule.label} so {'low' if gap > 0 else 'high'} a floor: the nearest is "
        f"{abs(gap) * 10 / math.log(10):.1f} dB {'above' if gap > 0 else 'below'} it, "
        f"at {step_owner(rule).step_name.replace('mu', 'μ')} = {step:.3g}."
    )
