"""The loop for trials that cannot run in lanes. A few take turns, sample by sample, with taps innermost.

A short filter spends most of its time waiting for its own last result, and the others work meanwhile.
"""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from lqlms.engine.arithmetic import abs2
from lqlms.engine.checking import check_hooks
from lqlms.engine.compiling import array_type, compile_loop, inline, rarely, stack_array
from lqlms.engine.kernel import Kernel
from lqlms.engine.simd import window
from lqlms.engine.stages import stages
from lqlms.engine.windows import at

GROUP = 4  # the most that take turns


class Trials(NamedTuple):
    """A batch's arrays, with a row for each trial."""

    weights: Any
    directions: Any
    tables: Any
    ties: Any
    lines: Any  # the whole input, newest first
    clean: Any
    noise: Any
    starts: Any
    excess: Any  # these two are strips × samples × trials, as the lanes fill them
    distances: Any


@inline
def _one(batch: Trials, row: int) -> Trials:
    strip, lane = row // batch.excess.shape[2], row % batch.excess.shape[2]
    return Trials(
        batch.weights[row], batch.directions[row], batch.tables[row], batch.ties[row],
        batch.lines[row], batch.clean[row], batch.noise[row], batch.starts[row],
        window(batch.excess[strip], lane, 0), window(batch.distances[strip], lane, 0),
    )  # fmt: skip


@inline
def _windows(trial: Trials, position: int, taps: int, directed: bool) -> Any:
    line = window(trial.lines, position, taps)
    return (
        window(trial.weights, 0, taps),
        window(trial.directions, position, taps) if directed else line,
        line,
    )


@inline
def _distance(w: Any, truth: Any) -> float:
    distance, parts, true_parts = 0.0, w.view(np.float64), truth.view(np.float64)  # reals vectorise better
    for i in range(len(parts)):
        distance += abs2(parts[at(i)] - true_parts[at(i)])
    return distance


@functools.cache
def interleaved_loop(
    kernel: Kernel, record: np.dtype, dtype: np.dtype, memory_type: Any, guarded: bool
) -> Any:
    """The loop that adapts a group of `rows`, each with one of `memories`, and fills their results."""
    check_hooks(kernel, record, dtype, memory_type)
    start, hear, respond, finish = stages(kernel, dtype, guarded, monitored=False)
    directed = kernel.direction is not None

    def loop(
        states: Any, batch: Trials, rows: Any, memories: Any,
        deviation: float, truth: Any, every: int, change: int,
    ) -> None:  # fmt: skip
        (_, size, width), taps = batch.excess.shape, batch.starts.shape[1]
        # Finding a trial's arrays anew at each turn would take as long as a short filter's arithmetic.
        seats = stack_array((window(states, 0, 1), _one(batch, 0), memories[0]), GROUP)
        for n in range(len(rows)):
            trial = _one(batch, rows[n])
            seats[n] = window(states, rows[n], 1), trial, memories[n]
            w, h, line = _windows(trial, size, taps, directed)
            start(states[rows[n]], w, trial.starts, h, line)
        last = batch.distances.shape[1] - 1
        for snapshot in range(last):
            first = snapshot * every
            true_weights = truth[int(first >= change)]
            for k in range(first, min(first + every, size)):
                for n in range(len(rows)):
                    (own, trial, memory), position = seats[n], size - 1 - k
                    state, (w, h, line) = own[0], _windows(trial, position, taps, directed)
                    state._ready, clean = position, trial.clean[at(k)]
                    desired = clean + deviation * trial.noise[at(k)]
                    heard = hear(state, w, trial.starts, h, line, trial.tables, trial.ties, desired)
                    if rarely(k == first):
                        trial.distances[at(snapshot * width)] = _distance(w, true_weights)
                    y = respond(state, w, line, desired, memory, heard)
                    trial.excess[at(k * width)] = abs2(clean - y)
        for n in range(len(rows)):
            trial = seats[n][1]
            w, h, _ = _windows(trial, 0, taps, directed)
            finish(states[rows[n]], w, h, w)
            trial.distances[last * width] = _distance(w, truth[1])

    own, data, strips = array_type(dtype, 2), array_type(dtype, 2, readonly=True), array_type(float, 3)
    filters = own, own, array_type(float, 2), array_type(np.int32, 3)
    batch = numba.types.NamedTuple([*filters, data, data, data, data, strips, strips], Trials)
    group = array_type(np.intp), numba.types.UniTuple(memory_type, GROUP)
    return compile_loop(
        loop, (array_type(record), batch, *group, numba.float64, data, numba.intp, numba.intp), kernel.hooks
    )
