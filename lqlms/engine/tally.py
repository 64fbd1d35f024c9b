"""The loops that turn trials into an ensemble's curves. Being compiled, they leave the GIL to others."""

import functools
from typing import Any

import numba
import numpy as np

from lqlms.engine.compiling import array_type, compile_loop
from lqlms.engine.guard import is_stable
from lqlms.engine.lanes import WIDTH
from lqlms.engine.simd import add, first, load, multiply_add, splat, store, total
from lqlms.engine.windows import at

_VECTOR, _MATRIX = array_type(float), array_type(float, 2)


@functools.cache
def tally_loop() -> Any:
    """The loop that adds trials to the `sums` of excess errors and of their squares, and to `weight_error`.

    It returns how many diverged: their excess error, smoothed over `memory` samples as a single filter's is,
    is out of proportion to their reference. The trials' arrays are strips × samples × trials, and `room`
    is three rows of zeros. Whole vectors touch what is behind both.
    """

    def loop(
        excess: Any, distances: Any, references: Any, room: Any, frame: int, memory: int,
        sums: Any, weight_error: Any,
    ) -> int:  # fmt: skip
        (_, size, width), count = excess.shape, len(references)
        totals, recent, peaks = room[0], room[1], room[2]
        for start in range(0, size, frame):
            stop, totals[:] = min(start + frame, size), 0.0
            for k in range(start, stop):
                plain = squares = splat(sums, 0)
                offset, lane = k * width, 0
                for trial in range(0, count, WIDTH):
                    if lane == width:
                        offset, lane = offset + size * width, 0
                    errors = load(excess, offset + lane)
                    if trial + WIDTH > count:
                        errors = first(errors, count - trial)
                    plain, squares = add(plain, errors), multiply_add(errors, errors, squares)
                    store(totals, trial, add(load(totals, trial), errors))
                    lane += WIDTH
                sums[0, at(k)] += total(plain)
                sums[1, at(k)] += total(squares)
            kept = np.exp((start - stop) / memory)
            for trial in range(count):
                recent[trial] = kept * recent[trial] + (1 - kept) * totals[trial] / (stop - start)
                peaks[trial] = max(peaks[trial], recent[trial])
        diverged = 0
        for trial in range(count):
            lengths = distances[trial // width, :, trial % width]
            for k in range(len(weight_error)):
                weight_error[at(k)] += lengths[at(k)]
            diverged += not (
                lengths[-1] < np.inf and is_stable(recent[trial], peaks[trial], references[trial])
            )
        return diverged

    trials = (array_type(float, 3), array_type(float, 3), _VECTOR, _MATRIX)
    return compile_loop(loop, (*trials, numba.intp, numba.intp, _MATRIX, _VECTOR))


@functools.cache
def averaging_loop() -> Any:
    """The loop that turns `sums` into the mean and the standard deviation. What overflowed becomes ∞."""

    def loop(sums: Any, weight_error: Any, trials: int) -> None:
        for k in range(sums.shape[1]):
            mean = sums[0, k] / trials
            variance = (sums[1, k] / trials - mean * mean) * trials / max(trials - 1, 1)
            sums[0, k] = mean if mean < np.inf else np.inf
            sums[1, k] = np.sqrt(max(variance, 0.0) * (trials > 1)) if abs(variance) < np.inf else np.inf
        for k in range(len(weight_error)):
            weight_error[k] = weight_error[k] / trials if weight_error[k] < np.inf else np.inf

    return compile_loop(loop, (_MATRIX, _VECTOR, numba.intp))
