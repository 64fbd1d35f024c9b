"""The loops that turn trials into an ensemble's curves. Being compiled, they leave the GIL to others."""

import functools
from typing import Any

import numba
import numpy as np

from lqlms.engine.arithmetic import abs2
from lqlms.engine.compiling import array_type, compile_loop
from lqlms.engine.guard import is_stable
from lqlms.engine.lanes import WIDTH
from lqlms.engine.simd import add, load, multiply_add, splat, store, total, window
from lqlms.engine.windows import at

_VECTOR, _MATRIX = array_type(float), array_type(float, 2)


@functools.cache
def scoring_loop(dtype: np.dtype) -> Any:
    """The loop that enters one trial's `excess` errors and squared `distances` from `truth` in its lane."""

    def loop(
        clean: Any, y: Any, history: Any, final: Any, truth: Any, lane: int, excess: Any, distances: Any
    ) -> None:
        for k in range(len(y)):
            excess[at(k), at(lane)] = abs2(clean[at(k)] - y[at(k)])
        for row in range(len(truth)):
            weights, wanted, distance = history[row] if row < len(history) else final, truth[row], 0.0
            for i in range(len(wanted)):
                distance += abs2(weights[at(i)] - wanted[at(i)])
            distances[row, lane] = distance

    vector, matrix = array_type(dtype, readonly=True), array_type(dtype, 2, readonly=True)
    return compile_loop(loop, (vector, vector, matrix, vector, matrix, numba.intp, _MATRIX, _MATRIX))


@functools.cache
def tally_loop() -> Any:
    """The loop that adds trials to the `sums` of excess errors and of their squares, and to `weight_error`.

    It marks a trial as `diverged` if its excess error, smoothed over `memory` samples as a single filter's
    is, is out of proportion to its reference. The trials' arrays are strips × samples × trials.
    """

    def loop(
        excess: Any, distances: Any, diverged: Any, references: Any, room: Any, frame: int, memory: int,
        sums: Any, weight_error: Any,
    ) -> None:  # fmt: skip
        (_, size, width), totals, recent = excess.shape, room[0], room[1]
        for strip in range(-(-len(diverged) // width)):
            count = min(width, len(diverged) - strip * width)
            whole, recent[:] = count // WIDTH * WIDTH, 0.0
            for first in range(0, size, frame):
                stop, totals[:] = min(first + frame, size), 0.0
                for k in range(first, stop):
                    row = window(excess, (strip * size + k) * width, count)
                    plain = squares = splat(sums, 0)
                    for lane in range(0, whole, WIDTH):
                        errors = load(row, lane)
                        plain, squares = add(plain, errors), multiply_add(errors, errors, squares)
                        store(totals, lane, add(load(totals, lane), errors))
                    sums[0, at(k)] += total(plain)
                    sums[1, at(k)] += total(squares)
                for lane in range(whole, count):
                    for k in range(first, stop):
                        error = excess[at(strip), at(k), at(lane)]
                        sums[0, at(k)] += error
                        sums[1, at(k)] += error * error
                        totals[at(lane)] += error
                kept = np.exp((first - stop) / memory)
                for lane in range(count):
                    level = recent[lane] = kept * recent[lane] + (1 - kept) * totals[lane] / (stop - first)
                    trial = strip * width + lane
                    diverged[trial] |= not is_stable(level if stop == size else 0.0, level, references[trial])
            for lane in range(count):
                for k in range(len(weight_error)):
                    weight_error[at(k)] += distances[at(strip), at(k), at(lane)]

    trials = (array_type(float, 3), array_type(float, 3), array_type(bool), _VECTOR, _MATRIX)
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
