"""The loop for one signal, with taps innermost."""

import functools
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from lqlms.engine.arithmetic import abs2, copy, dot, update_and_filter
from lqlms.engine.checking import check_hooks
from lqlms.engine.compiling import array_type, compile_loop, copy_record, inline, local_copy, rarely
from lqlms.engine.guard import (
    LEVEL_DROP_DAMPING,
    input_has_risen,
    is_stable,
    learned_only_noise,
    level_drop_damping,
    pause_damping,
    track_desired,
    track_error,
    track_input,
)
from lqlms.engine.hooks import hook
from lqlms.engine.kernel import Kernel, Normalization
from lqlms.engine.listening import begin, listen, no_leak, step_scale
from lqlms.engine.simd import VECTOR_BYTES, window
from lqlms.engine.windows import at

STABLE, DIVERGED, BAD_DATA = range(3)


def _narrow(value: Any, array: Any) -> Any:
    """A complex `value`, or its real part if the array is real."""


@overload(_narrow, jit_options={"forceinline": True})
def _compile_narrow(value: Any, array: Any) -> Any:
    def unchanged(value: Any, array: Any) -> Any:
        return value

    def real_part(value: Any, array: Any) -> Any:
        return value.real

    return unchanged if isinstance(array.dtype, numba.types.Complex) else real_part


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
    """The compiled loop for a rule. It writes the output, the error and the final weights into `out`.

    Each update is put off until the next sample, where it shares a pass over the taps with the output.
    The last one stays pending between calls, so that every split of a signal rounds alike.
    """
    check_hooks(kernel, record, dtype, memory_type)
    gain, step = hook(kernel.gain), hook(kernel.step, is_step=True)
    leaks, leak = kernel.leak is not None, hook(kernel.leak) or no_leak
    normalization, uses_power = int(kernel.normalization), kernel.uses_power
    whole_step, one_tap = step is not None, kernel.normalization == Normalization.LARGEST
    dense, single = not (whole_step or one_tap), np.finfo(dtype).bits == 32
    direction, direction_row = hook(kernel.direction), int(kernel.direction is not None)
    conjugates, ahead = direction is None, dtype.kind != "c"

    def loop(
        states: Any, w: Any, start: Any, lines: Any, tables: Any, ties: Any,
        memory: Any, x: Any, d: Any, out: Any, history: Any, every: int,
    ) -> int:  # fmt: skip
        state, size, taps = local_copy(states[0]), len(x), len(w)
        if not (_in_range(x, state._largest_power) and _in_range(d, state._largest_power)):
            return BAD_DATA
        position, h_offset = state._position, direction_row * lines.shape[1]
        pending = _narrow(state._pending_gain, w)
        tap, norm = state._pending_tap, 0.0
        next_snapshot = -state.sample % every if every else -1
        if state.sample == 0:
            begin(state, direction, window(lines, h_offset + position, taps), window(lines, position, taps))
            copy(w, start)
            state._start_power = 0.0
            for i in range(taps):
                state._start_power += abs2(start[i])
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

            if dense:
                keep = leak(state) if state.sample else 1.0
                last_h = window(lines, h_offset + position + 1, taps)
                y = update_and_filter((leaks, conjugates, ahead), w, keep, pending, last_h, line)
            if one_tap:
                y = dot(w, line) + pending * line[at(tap)]
                w[at(tap)] += pending

            track_input(state, line[0])
            if uses_power or rarely(state._start_power > 0):  # the test for divergence needs it then
                norm, tap = listen(state, normalization, direction, tables, ties, h, line)
            if single and dense and ahead and rarely(0.0 < state.power < 1e-30 or state.peak_power > 1e30):
                y = dot(w, line) * 1.0  # float32 cannot hold the h·x of the shortcut above
            state.damping = pause_damping(state, taps) if guarded else 1.0
            track_desired(state, desired, guarded)
            if guarded and rarely(state.damping < LEVEL_DROP_DAMPING):
                state.damping = level_drop_damping(state, state.damping)
            if guarded and rarely(input_has_risen(state)) and learned_only_noise(state):
                copy(w, start)
                state._error_energy = state._past_desired_energy
                y = dot(w, line) * 1.0
            if rarely(k == next_snapshot):
                copy(window(history, k // every * taps, taps), w)
                next_snapshot += every

            if whole_step:
                y = step(state, window(w, 0, taps), window(lines, position, state._span), desired, memory)
            error = desired - y
            if not whole_step:
                pending = gain(state, error) * step_scale(state, normalization, norm)
            if one_tap:
                pending *= np.conj(line[at(tap)])
            out[at(k)] = y
            out[at(size + k)] = desired - out[at(k)]
            track_error(state, error, guarded)
            state.sample += 1

        state._position, state._pending_gain, state._pending_tap = position, pending, tap
        copy_record(states[0], state)
        final = window(out, 2 * size, taps)
        if dense:
            keep = leak(state) if state.sample else 1.0
            for i in range(taps):
                entry = lines[direction_row, at(position + i)]
                final[i] = keep * w[i] + pending * (np.conj(entry) if conjugates else entry)
        else:
            copy(final, w)
            final[at(tap)] += pending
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
