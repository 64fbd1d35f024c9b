"""Reading a floor and a time to converge off a learning curve."""

import functools
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from lqlms.engine.compiling import array_type, compile_loop
from lqlms.parameters import check_samples
from lqlms.simulation.ensemble import Run

NEAR_FLOOR = 2.0
_DRIFT = 1.2  # between the last eighth of a run and the quarter before it
_ROUNDING = 1e-24  # of the starting error: what is left below this is the arithmetic's own


class Summary(NamedTuple):
    """How a run ended. If the system changes, this is about what follows the change."""

    floor: float  #: The mean excess MSE over the last eighth; ∞ if a trial diverged.
    time: int | None  #: Iterations from `since` until the curve stays within twice `floor`.
    settled: bool  #: False if the run diverged, or ended before it reached its floor.
    since: int = 0  #: The iteration at which the system changed, or 0.
    growing: bool = False  #: Whether the weights still move away from the truth, as in slow divergence.


def convergence_time(curve: ArrayLike, floor: float) -> int | None:
    """The first iteration from which the smoothed curve stays within twice `floor`, or None if none is.

    Each point is averaged with those within a sixteenth of its own index, which suits any speed of descent.
    """
    values = check_samples("curve", curve)
    if not (len(values) and math.isfinite(floor)):
        return None
    time = _search_loop()(values.astype(float, copy=False), NEAR_FLOOR * floor, np.zeros(len(values) + 1))
    return time if time < len(values) else None


@functools.cache
def _search_loop() -> Any:
    def loop(values: Any, level: float, tails: Any) -> int:
        summed = len(values)
        for k in range(len(values) - 1, -1, -1):
            reach = min(k // 16 + 1, k)
            first, stop = k - reach, min(k + reach + 1, len(values))
            # Summed from the end, so that a floor far below the start is not lost in rounding.
            while summed > first:
                summed -= 1
                tails[summed] = tails[summed + 1] + values[summed]
            if not tails[first] - tails[stop] <= level * (stop - first):
                return k + 1
        return 0

    return compile_loop(loop, (array_type(float, readonly=True), numba.float64, array_type(float)))


def summarize(run: Run) -> Summary:
    """A run's floor and time to converge, and whether it lasted long enough to show them."""
    size = len(run.excess_mse)
    since = run.scenario.change % size
    curve = run.excess_mse[since:]
    last = slice(-max(1, len(curve) // 8), None)
    with np.errstate(over="ignore"):
        floor = float(curve[last].mean())
    if run.diverged or not math.isfinite(floor):
        return Summary(math.inf, None, False, since)
    time, errors = convergence_time(curve, floor), run.weight_error[run.weight_error_iterations >= since]
    if time is None or len(curve) < 8:
        return Summary(floor, time, False, since, _is_growing(errors))
    if floor <= _ROUNDING * curve[: len(curve) // 8].max():
        return Summary(floor, time, True, since)
    if _is_growing(errors):
        return Summary(floor, time, False, since, True)
    earlier = curve[len(curve) * 5 // 8 : len(curve) * 7 // 8]
    allowance = _DRIFT * (1 + 2 * math.hypot(_scatter(earlier), _scatter(curve[last])))
    level = 1 / allowance <= earlier.mean() / floor <= allowance if floor else False
    weights_moving = is_gliding(errors[len(errors) // 2 :], errors[0])
    return Summary(floor, time, bool(level and time <= 0.75 * len(curve) and not weights_moving), since)


def _is_growing(weight_error: np.ndarray) -> bool:
    late = weight_error[len(weight_error) // 2 :: max(1, len(weight_error) // 16)]
    if len(late) <= 4 or not late[-1] > _DRIFT * late[0]:
        return False
    if np.all(late[1:] > late[:-1]):
        return True
    # A few trials wander as they rise. Then it takes a rise all through the run that dwarfs the wandering.
    quarters = np.log(weight_error[len(weight_error) % 4 :] + 1e-300).reshape(4, -1)
    rises = np.diff(quarters.mean(axis=1))
    return bool(rises.min() > 0 and rises[1:].sum() > 3 * quarters[1:].std(axis=1).mean())


def _scatter(stretch: np.ndarray) -> float:
    """The relative standard error of a stretch's mean, from its eighths, with any steady trend left out."""
    sums = stretch[: len(stretch) // 8 * 8].reshape(8, len(stretch) // 8).sum(axis=1).tolist()
    bends = (first - 2 * middle + last for first, middle, last in zip(sums, sums[1:], sums[2:], strict=False))
    return math.hypot(*bends) / (sum(sums) / 8) / math.sqrt(6 * 6 * 8) if any(sums) else 0.0


def is_gliding(weight_error: np.ndarray, start: float = math.inf) -> bool:
    """Whether the weight error moves steadily one way with far to go, as it does under a false floor.

    `start` is its value when adaptation began, if that is known.
    """
    first, middle, last = weight_error[[0, len(weight_error) // 2, -1]]
    steps = np.diff(weight_error[:: max(1, len(weight_error) // 16)]) * np.sign(last - first)
    if len(steps) < 8 or not steps.mean() > 1e-12 * last + 2 * steps.std() / math.sqrt(len(steps)):
        return False
    early, late = abs(first - middle), abs(middle - last)
    # If it is slowing down, a geometric series gives what is still to come.
    return bool(last > start / 3 or late > 0.7 * early or late**2 >= 0.5 * last * (early - late))
