"""The loops for an ensemble of real filters, with trials innermost.

Arrays are strips × samples × trials, and one strip runs to its end before the next starts. The work that
depends on the input alone is recorded once, so that a change of step or noise repeats only the recursion.
Sample k of the input is in row k + taps, after the earlier samples and between two rows of zeros.
"""

import functools
from typing import Any

import numba
import numpy as np

from lqlms.engine.checking import check_hooks
from lqlms.engine.compiling import array_type, compile_loop, inline, local_copy
from lqlms.engine.guard import LEVEL_DROP_DAMPING, input_has_risen, pause_damping, track_input
from lqlms.engine.hooks import hook
from lqlms.engine.kernel import Hook, Kernel, Normalization
from lqlms.engine.listening import begin, listen, no_leak, step_scale
from lqlms.engine.simd import VECTOR_BYTES, add, element, load, multiply_add, pack, splat, store, window
from lqlms.engine.windows import at

WIDTH = VECTOR_BYTES // 8  # a strip's trials are a multiple of this
_VECTOR, _STRIPS, _INPUT = array_type(float), array_type(float, 3), array_type(float, 3, readonly=True)


@functools.cache
def recording_loop(direction: Hook | None, kind: Normalization, record: np.dtype) -> Any:
    """The loop that fills `moves` (directions, or the chosen taps) and `scales`.

    A trial is not `complete` if the guard would have to look at the desired signal, or the directions were
    rescaled. It needs the interleaved loop.
    """
    check_hooks(Kernel(direction=direction), record, np.dtype(float), None)
    direction, normalization, one_tap = hook(direction), int(kind), kind == Normalization.LARGEST

    def loop(
        states: Any, x: Any, lines: Any, tables: Any, ties: Any, moves: Any, scales: Any, complete: Any
    ) -> None:
        size, capacity = scales.shape[1], lines.shape[1]
        h_offset = 0 if direction is None else capacity
        for trial in range(len(states)):
            state, strip, lane = local_copy(states[trial]), at(trial // x.shape[2]), at(trial % x.shape[2])
            taps = state.taps
            for row in range(capacity):
                lines[0, at(capacity - 1 - row)] = x[strip, at(row), lane]
            begin(state, direction, window(lines, h_offset + size, taps), window(lines, size, taps))
            for k in range(size):
                line, h = window(lines, size - 1 - k, taps), window(lines, h_offset + size - 1 - k, taps)
                norm, tap = listen(state, normalization, direction, tables, ties, h, line)
                track_input(state, line[0])
                state.damping = pause_damping(state, taps)
                if input_has_risen(state) or state.damping < LEVEL_DROP_DAMPING or (k and state._rescales):
                    break
                scale = step_scale(state, normalization, norm)
                if one_tap:
                    moves[strip, at(k + taps), lane] = tap
                    scale *= line[at(tap)]
                scales[strip, at(k), lane] = scale
                state._rescales = 0
                state.sample += 1
            complete[trial] = state.sample == size
            if direction is not None:
                for row in range(1, capacity):
                    moves[strip, at(row), lane] = lines[1, at(capacity - 1 - row)]

    buffers = (array_type(float, 2), _VECTOR, array_type(np.int32, 2))
    signature = (array_type(record), _INPUT, *buffers, _STRIPS, _STRIPS, array_type(bool))
    return compile_loop(loop, signature, [direction])


@inline
def _gains(gain: Any, state: Any, errors: Any) -> Any:
    low = gain(state, element(errors, 0)), gain(state, element(errors, 1))
    return pack(errors, (*low, gain(state, element(errors, 2)), gain(state, element(errors, 3))))


@inline
def _tap(form: Any, arrays: Any, factors: Any, offset: int, stride: int, sample: Any, output: Any) -> Any:
    """Update one weight and add its term. Returns the next tap's sample, which was this tap's last."""
    (dense, directed, leaks), (w, x, moves), (keep, step) = form, arrays, factors
    weight, older = load(w, offset), load(x, -offset - stride)
    if dense:
        weight = multiply_add(keep, weight, splat(w, 0)) if leaks else weight
        weight = multiply_add(step, load(moves, -offset - stride) if directed else older, weight)
        store(w, offset, weight)
    return older, multiply_add(weight, sample, output)


@inline
def _update_and_filter(form: Any, arrays: Any, factors: Any, taps: int, stride: int) -> Any:
    sample, i, end, output = load(arrays[1], 0), 0, taps * stride, splat(arrays[0], 0)
    if stride == WIDTH:  # a narrow strip has no other trials to work on while one sum waits
        sum1 = sum2 = sum3 = output
        while i + 3 * WIDTH < end:
            sample, output = _tap(form, arrays, factors, i, WIDTH, sample, output)
            sample, sum1 = _tap(form, arrays, factors, i + WIDTH, WIDTH, sample, sum1)
            sample, sum2 = _tap(form, arrays, factors, i + 2 * WIDTH, WIDTH, sample, sum2)
            sample, sum3 = _tap(form, arrays, factors, i + 3 * WIDTH, WIDTH, sample, sum3)
            i += 4 * WIDTH
        output = add(add(output, sum1), add(sum2, sum3))
    while i < end:
        sample, output = _tap(form, arrays, factors, i, stride, sample, output)
        i += stride
    return output


@inline
def _measure(w: Any, truth: Any, distances: Any) -> None:
    stride = len(distances)
    for first in range(0, stride, WIDTH):
        even = odd = splat(w, 0)
        for i in range(len(truth)):
            miss = add(load(w, i * stride + first), splat(w, -truth[at(i)]))
            even, odd = odd, multiply_add(miss, miss, even)
        store(distances, first, add(even, odd))


@functools.cache
def recursion_loop(gain: Hook, leak: Hook | None, directed: bool, one_tap: bool, record: np.dtype) -> Any:
    """The loop that adapts the trials from `start`, and fills their `excess` and `distances`.

    Those are squared, from the first row of `truth` and from `change` on from the second. `room` holds two
    rows and then one strip's weights.
    """
    check_hooks(Kernel(gain, leak=leak), record, np.dtype(float), None)
    gain, leaks, leak = hook(gain), leak is not None, hook(leak) or no_leak

    def loop(
        states: Any, x: Any, clean: Any, noise: Any, start: Any, moves: Any, scales: Any, deviation: float,
        room: Any, excess: Any, truth: Any, distances: Any, every: int, change: int,
    ) -> None:  # fmt: skip
        state, (strips, taps, trials), size = local_copy(states[0]), start.shape, excess.shape[1]
        w, zero = window(room, 2 * trials, taps * trials), splat(room, 0)
        gains, outputs = window(room, 0, trials), window(room, trials, trials)
        for strip in range(strips):
            for first in range(0, len(w), WIDTH):
                store(w, first, load(start, strip * len(w) + first))
            gains[:], snapshot = 0.0, 0
            # Pass k applies update k − 1 and forms output k. One more pass applies the last update.
            for k in range(size + 1):
                keep, newest = splat(w, leak(state) if k else 1.0), (strip * x.shape[1] + k + taps) * trials
                for first in range(0, trials, WIDTH):
                    row = newest + first  # the taps count down from here, and up from the first weight
                    arrays = window(w, first, 0), window(x, row, 0), window(moves, row, 0)
                    form, factors = (not one_tap, directed, leaks), (keep, load(gains, first))
                    store(outputs, first, _update_and_filter(form, arrays, factors, taps, trials))
                if k == snapshot * every or k == size:
                    row = (strip * distances.shape[1] + snapshot) * trials
                    _measure(w, window(truth, (k >= change) * taps, taps), window(distances, row, trials))
                    snapshot += 1
                if k == size:
                    break
                for first in range(0, trials, WIDTH):
                    row, output = (strip * size + k) * trials + first, load(outputs, first)
                    miss = multiply_add(splat(w, -1), output, load(clean, row))
                    store(excess, row, multiply_add(miss, miss, zero))
                    errors = multiply_add(splat(w, deviation), load(noise, row), miss)
                    store(gains, first, multiply_add(_gains(gain, state, errors), load(scales, row), zero))
                if one_tap:
                    chosen = window(moves, newest, trials)
                    for trial in range(trials):
                        w[at(int(chosen[at(trial)]) * trials + trial)] += gains[at(trial)]

    inputs, truth = (_INPUT,) * 6, array_type(float, 2, readonly=True)
    results = _STRIPS, truth, _STRIPS, numba.intp, numba.intp
    signature = (array_type(record), *inputs, numba.float64, _VECTOR, *results)
    return compile_loop(loop, signature, [gain, leak])
