"""What one filter does with one sample, for every loop that has taps innermost.

Each update is put off until the next sample, where it shares a pass over the taps with the output.
The last one stays pending in the record, so that every split of a signal rounds alike.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload

from lqlms.engine.arithmetic import abs2, copy, dot, update_and_filter
from lqlms.engine.checking import may_use
from lqlms.engine.compiling import inline, rarely
from lqlms.engine.guard import (
    LEVEL_DROP_DAMPING,
    input_has_risen,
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
from lqlms.engine.simd import window
from lqlms.engine.windows import at


class Stages(NamedTuple):
    """`line` is the delay line and `h` its directions. Both go on behind the taps, to older samples."""

    start: Callable[..., Any]  # before the first sample
    hear: Callable[..., Any]  # takes in a sample, and leaves the weights from before its update in `w`
    respond: Callable[..., Any]  # returns the output, and adapts
    finish: Callable[..., Any]  # gives the weights with the last update


def _narrow(value: Any, array: Any) -> Any:
    """A complex `value`, or its real part if the array is real."""


@overload(_narrow, jit_options={"forceinline": True})
def _compile_narrow(value: Any, array: Any) -> Any:
    def unchanged(value: Any, array: Any) -> Any:
        return value

    def real_part(value: Any, array: Any) -> Any:
        return value.real

    return unchanged if isinstance(array.dtype, numba.types.Complex) else real_part


@functools.cache
def stages(kernel: Kernel, dtype: np.dtype, guarded: bool, monitored: bool) -> Stages:
    """A `monitored` filter keeps the levels that show divergence. Others keep only what they use."""

    def is_used(*names: str) -> bool:
        return guarded or (kernel.uses_levels and any(may_use(each, names) for each in kernel.hooks))

    gain, step = hook(kernel.gain), hook(kernel.step, is_step=True)
    leaks, leak = kernel.leak is not None, hook(kernel.leak) or no_leak
    whole_step, one_tap = step is not None, kernel.normalization == Normalization.LARGEST
    dense, single = not (whole_step or one_tap), np.finfo(dtype).bits == 32
    direction, normalization = hook(kernel.direction), int(kernel.normalization)
    conjugates, ahead = direction is None, dtype.kind != "c"
    listens = is_used("power", "peak_power", "_age") or bool(direction or normalization) or single and dense
    keeps_peak = monitored or is_used("peak_power")
    keeps_input = monitored or is_used("_input_energy", "_seen")
    keeps_desired = monitored or is_used("peak_desired")
    keeps_error = monitored or is_used("recent_error_power")

    def start(state: Any, w: Any, first: Any, h: Any, line: Any) -> None:
        begin(state, direction, h, line)
        copy(w, first)
        state.damping, state._start_power = 1.0, 0.0
        for i in range(len(w)):
            state._start_power += abs2(first[i])

    def hear(state: Any, w: Any, first: Any, h: Any, line: Any, tables: Any, ties: Any, desired: Any) -> Any:
        taps, pending, y, norm = len(w), _narrow(state._pending_gain, w), 0.0, 0.0
        if dense:
            keep = leak(state) if state.sample else 1.0
            y = update_and_filter((leaks, conjugates, ahead), w, keep, pending, window(h, 1, taps), line)
        if one_tap:
            y = dot(w, line) + pending * line[at(state._pending_tap)]
            w[at(state._pending_tap)] += pending

        if keeps_input:
            track_input(state, line[0])
        if listens or (monitored and rarely(state._start_power > 0)):
            norm, tap = listen(state, normalization, direction, tables, ties, h, line)
            if one_tap:
                state._pending_tap = tap
            if keeps_peak:
                state.peak_power = max(state.peak_power, state.power)
        if single and dense and ahead and rarely(0.0 < state.power < 1e-30 or state.peak_power > 1e30):
            y = dot(w, line) * 1.0  # float32 cannot hold the h·x of the shortcut above
        if keeps_desired:
            track_desired(state, desired, guarded)
        if guarded:
            state.damping = pause_damping(state, taps)
            if rarely(state.damping < LEVEL_DROP_DAMPING):
                state.damping = level_drop_damping(state, state.damping)
            if rarely(input_has_risen(state)) and learned_only_noise(state):
                copy(w, first)
                state._error_energy = state._past_desired_energy
                y = dot(w, line) * 1.0
        return y, norm

    def respond(state: Any, w: Any, line: Any, desired: Any, memory: Any, heard: Any) -> Any:
        if whole_step:
            y = step(state, w, window(line, 0, state._span), desired, memory)
        else:
            y, norm = heard
            pending = gain(state, desired - y) * step_scale(state, normalization, norm)
            state._pending_gain = pending * np.conj(line[at(state._pending_tap)]) if one_tap else pending
        if keeps_error:
            track_error(state, desired - y, guarded)
        state.sample += 1
        return y

    def finish(state: Any, w: Any, h: Any, final: Any) -> None:
        pending = _narrow(state._pending_gain, w)
        if dense:
            keep = leak(state) if state.sample else 1.0
            for i in range(len(w)):
                final[i] = keep * w[i] + pending * (np.conj(h[i]) if conjugates else h[i])
        else:
            copy(final, w)
            final[at(state._pending_tap)] += pending

    return Stages(inline(start), inline(hear), inline(respond), inline(finish))
