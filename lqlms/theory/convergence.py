"""Reading a floor and a time to converge off a learning curve."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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
    index = np.arange(len(values))
    reach = np.minimum(index // 16 + 1, index)
    first, stop = index - reach, np.minimum(index + reach + 1, len(values))
    with np.errstate(over="ignore", invalid="ignore"):
        # Summed from the end, so that a floor far below the start is not lost in rounding.
        tails = np.append(np.cumsum(values[::-1])[::-1], 0)
        near = tails[first] - tails[stop] <= NEAR_FLOOR * floor * (stop - first)
    return int(np.flatnonzero(~near).max(initial=-1)) + 1 if near[-1] else None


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
    return bool(len(late) > 4 and late[-1] > _DRIFT * late[0] and np.all(late[1:] > late[:-1]))


def _scatter(stretch: np.ndarray) -> float:
    """The relative standard error of a stretch's mean, from its eighths, with any steady trend left out."""
    if len(stretch) < 8 or not stretch.any():
        return 0.0
    means = stretch[: len(stretch) // 8 * 8].reshape(8, -1).mean(axis=1) / stretch.mean()
    return float(np.sqrt(np.mean(np.diff(means, 2) ** 2) / 6 / 8))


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
