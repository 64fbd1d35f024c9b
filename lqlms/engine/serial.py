"""The loop for one signal, with taps innermost."""

import functools
from typing import Any

import numba
import numpy as np

from lqlms.engine.arithmetic import abs2, copy
from lqlms.engine.checking import check_hooks
from lqlms.engine.compiling import array_type, compile_loop, copy_record, inline, local_copy, rarely
from lqlms.engine.guard import is_stable
from lqlms.engine.kernel import Kernel
from lqlms.engine.simd import VECTOR_BYTES, window
from lqlms.engine.stages import stages
from lqlms.engine.windows import at

STABLE, DIVERGED, BAD_DATA = range(3)


@inline
def _in_range(samples: Any, largest_power: float) -> bool:
    valid = True
    for k in range(len(samples)):
        valid &= abs2(samples[at(k)]) <= largest_power
    return valid


@inline
def _make_room(state: Any, lines: Any) -> int:
    """Move the delay line from the front of its buffer to the back. Returns its new position."""
    capacity, span = lines.shape[1], state._span
    position = capacity - span - VECTOR_BYTES
    for row in range(2):
        copy(window(lines, row * capacity + position, span), window(lines, row * capacity, span))
    return position


@functools.cache
def serial_loop(kernel: Kernel, record: np.dtype, dtype: np.dtype, memory_type: Any, guarded: bool) -> Any:
    """The compiled loop for a rule. It writes the output, the error and the final weights into `out`."""
    check_hooks(kernel, record, dtype, memory_type)
    start, hear, respond, finish = stages(kernel, dtype, guarded, monitored=True)
    direction_row = int(kernel.direction is not None)

    def loop(
        states: Any, weights: Any, first: Any, lines: Any, tables: Any, ties: Any,
        memory: Any, x: Any, d: Any, out: Any, history: Any, every: int,
    ) -> int:  # fmt: skip
        state, size, taps = local_copy(states[0]), len(x), len(weights)
        if not (_in_range(x, state._largest_power) and _in_range(d, state._largest_power)):
            return BAD_DATA
        w, position, h_offset = window(weights, 0, taps), state._position, direction_row * lines.shape[1]
        next_snapshot = -state.sample % every if every else -1
        if state.sample == 0:
            start(state, w, first, window(lines, h_offset + position, taps), window(lines, position, taps))
        for k in range(size):
            if rarely(state._ready == 0):
                # Samples go in ahead of their use: a vector load stalls on a store that was just made.
                if position == 0:
                    position = _make_room(state, lines)
                state._ready = min(position, size - k)
                for i in range(state._ready):
                    lines[0, at(position - 1 - i)] = x[at(k + i)]
            state._ready -= 1
            position -= 1
            line, h = window(lines, position, taps), window(lines, h_offset + position, taps)
            desired = d[at(k)]
            heard = hear(state, w, first, h, line, tables, ties, desired)
            if rarely(k == next_snapshot):
                copy(window(history, k // every * taps, taps), w)
                next_snapshot += every
            out[at(k)] = respond(state, w, line, desired, memory, heard)
            out[at(size + k)] = desired - out[at(k)]

        state._position = position
        copy_record(states[0], state)
        final = window(out, 2 * size, taps)
        finish(state, w, window(lines, h_offset + position, taps), final)
        reference = state.peak_desired + state._start_power * state.peak_power + state.output_allowance
        # One small sample can throw the first few updates, and a stable filter needs time to recover.
        lasting = state.recent_error_power if state.sample > 4 * taps + 64 else 0.0
        stable = is_stable(lasting, state._peak_error, reference) and _in_range(final, 1e300)
        return STABLE if stable else DIVERGED

    vector, samples = array_type(dtype), array_type(dtype, readonly=True)
    state_types = (array_type(record), vector, vector, array_type(dtype, 2), array_type(float))
    block_types = (samples, samples, vector, array_type(dtype, 2), numba.intp)
    signature = (*state_types, array_type(np.int32, 2), memory_type, *block_types)
    return compile_loop(loop, signature, kernel.hooks)
