"""The largest safe step: theory gives a ceiling where there is theory, and simulation lowers it."""

import math
from collections.abc import Callable

from lqlms.cache import shared
from lqlms.engine import Normalization
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording, Signal
from lqlms.simulation.ensemble import check_data_type, run_ensemble
from lqlms.simulation.scenario import Scenario
from lqlms.simulation.steady import LAP, LongTrial, lap, noise_only, operations
from lqlms.theory.directions import linear_form
from lqlms.theory.floors import uphill_of
from lqlms.theory.moments import MOST_TAPS, is_white, moments_of
from lqlms.theory.tuning import Dial, with_step

_FRAMES = 16
# The misadjustment that counts as unstable. On white input it rises smoothly to a pole; on other input,
# bursts far larger than any in a short trial come well before that.
_WORST_ON_WHITE, _WORST = 1e4, 30.0
_MARGIN, _MARGIN_ON_RECORDINGS = 0.8, 0.6
_REACH, _RESOLUTION = 16.0, 0.03  # along the dial
_MOST_OPERATIONS = 2**30  # for one trial or ensemble of the search


def step_limit(
    scenario: Scenario, noise_variance: float, rule: Rule, progress: Progress | None = None
) -> float:
    check_data_type(scenario, rule)
    signal, taps, unit = scenario.signal, scenario.taps, linear_form(rule)
    if unit and unit.kernel().direction is None and unit.kernel().normalization == Normalization.WINDOW:
        return 2.0  # F lies along X, so below 2 no update can lengthen the weight error, whatever the input
    if unit and not isinstance(signal, Recording):
        return _linear_limit(signal, taps, unit, progress=progress)
    default = Dial(rule, scenario, noise_variance).default
    return _simulated_limit(scenario._replace(iterations=1), noise_variance, default, progress=progress)


@shared
def _linear_limit(signal: Signal, taps: int, rule: Rule, *, progress: Progress | None = None) -> float:
    ceiling, white = _ceiling(signal, taps, rule, progress), is_white(signal, taps)
    if not ceiling:
        return 0.0

    def holds(position: float) -> bool:
        trial = LongTrial(noise_only(signal, taps), 1.0, with_step(rule, math.exp(position)), True, progress)
        allowance = _FRAMES * (_WORST_ON_WHITE if white else _WORST)
        return all((allowance := allowance - frame) > 0 for frame in trial.frames(_FRAMES, LAP // _FRAMES))

    limit = math.exp(_first_that_holds(holds, math.log(ceiling), -1))
    if white or not limit:
        return limit
    # The more the theory missed, the more a short trial misses too, above all without normalization.
    limit *= (limit / ceiling) ** (0.8 if rule.kernel().normalization == Normalization.NONE else 0.3)
    is_exact = taps <= MOST_TAPS and moments_of(signal, taps, rule, progress).coordinates.is_exact
    return limit if is_exact or not _creeps(signal, taps, with_step(rule, limit / 4), progress) else 0.0


def _ceiling(signal: Signal, taps: int, rule: Rule, progress: Progress | None) -> float:
    """The theory's limit. Past the lengths that it takes, it is carried on as a power of the length."""
    if taps <= MOST_TAPS:
        return moments_of(signal, taps, rule, progress).limit
    short, long = (_ceiling(signal, length, rule, progress) for length in (128, 512))
    return short and long * min(1, long / short) ** math.log(taps / 512, 4)


def _creeps(signal: Signal, taps: int, rule: Rule, progress: Progress | None) -> bool:
    """Whether the weights drift away at a small step, as they do if E[FXᵀ] has a negative eigenvalue.

    The theory of a long filter keeps too little of that matrix to tell.
    """
    trial = LongTrial(noise_only(signal, taps)._replace(start="offset"), 0.0, rule, False, progress)
    length = int(min(4 * LAP, _MOST_OPERATIONS / operations(rule, taps))) // 4
    first, second, third, last = (trial.weight_error for _ in trial.frames(4, length))
    return second < third < last and last > max(1.5 * second, 1e-6 * first)


@shared
def _simulated_limit(
    scenario: Scenario, noise_variance: float, rule: Rule, *, progress: Progress | None = None
) -> float:
    """The step at which neither one long trial nor many short ones diverge, less a margin."""
    dial, is_recording = Dial(rule, scenario, noise_variance), isinstance(scenario.signal, Recording)
    uphill = uphill_of(dial, scenario, progress)

    def lasts(position: float) -> bool:
        return _lasts(scenario, noise_variance, dial.rule(position), progress=progress)

    def is_safe(position: float) -> bool:
        return lasts(position) and starts_well(
            scenario, noise_variance, dial.rule(position), progress=progress
        )

    top = _first_that_holds(lambda position: not lasts(position), dial.home, uphill, 1.0)
    if math.isinf(top):
        return dial.step(top)
    edge = _first_that_holds(is_safe, top, -uphill)
    return dial.step(edge + uphill * math.log(_MARGIN_ON_RECORDINGS if is_recording else _MARGIN))


@shared
def _lasts(
    scenario: Scenario, noise_variance: float, rule: Rule, *, progress: Progress | None = None
) -> bool:
    laps = 3 * len(lap(scenario.signal)) * isinstance(scenario.signal, Recording)
    length = min(max(LAP, laps), int(_MOST_OPERATIONS / operations(rule, scenario.taps)))
    trial = LongTrial(scenario, noise_variance, rule, False, progress)
    return not any(trial.diverged for _ in trial.frames(4 * _FRAMES, -(-length // (4 * _FRAMES))))


def has_margin(
    scenario: Scenario,
    noise_variance: float,
    dial: Dial,
    position: float,
    uphill: int,
    progress: Progress | None,
) -> bool:
    """Whether a step is within `step_limit`, which need not be found if a far bolder one lasts."""
    if _lasts(scenario, noise_variance, dial.rule(position + uphill), progress=progress):
        return True
    limit = step_limit(scenario, noise_variance, dial.default, progress)
    return (limit - dial.step(position)) * uphill >= 0


@shared
def starts_well(
    scenario: Scenario, noise_variance: float, rule: Rule, *, progress: Progress | None = None
) -> bool:
    """Whether many short trials all get through the large errors at the start."""
    size = max(4096 * isinstance(scenario.signal, Recording), 256, 4 * scenario.taps)
    trials = min(100, int(_MOST_OPERATIONS / operations(rule, scenario.taps)) // size)
    short = scenario._replace(iterations=size)
    return not (trials and run_ensemble(short, noise_variance, rule, trials, progress).diverged)


def _first_that_holds(
    holds: Callable[[float], bool], start: float, way: int, stride: float = _RESOLUTION
) -> float:
    """The first position from `start` onward at which `holds`; infinitely far if there is none in reach."""
    bad = good = start
    while not holds(good):
        if abs(good - start) > _REACH:
            return way * math.inf
        bad, good, stride = good, good + way * stride, 2 * stride
    while abs(bad - good) > 1.5 * _RESOLUTION:
        middle = (good + bad) / 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
