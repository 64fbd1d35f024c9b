"""What one filter does with one sample, for every loop that has taps innermost.

Each update is put off until the next sample, where it shares a pass over the taps with the output.
The last one stays pending in the record, so that every split of a signal rounds alike. `line` is the delay
line and `h` its directions; behind the taps, both go on to older samples.
"""

import functools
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
from lqlms.engine.kernel import Hook, Kernel, Normalization
from lqlms.engine.listening import begin, listen, no_leak, step_scale
from lqlms.engine.simd import window
from lqlms.engine.windows import at


def _narrow(value: Any, array: Any) -> Any:
    """A complex `value`, or its real part if the array is real."""


@overload(_narrow, jit_options={"forceinline": True})
def _compile_narrow(value: Any, array: Any) -> Any:
    def unchanged(value: Any, array: Any) -> Any:
        return value

    def real_part(value: Any, array: Any) -> Any:
        return value.real

    return unchanged if isinstance(array.dtype, numba.types.Complex) else real_part


class _Form(NamedTuple):
    """How the engine moves the weights. For a `step` it does not."""

    dense: bool
    one_tap: bool
    direction: Hook | None
    leak: Hook | None
    normalization: Normalization


class _Upkeep(NamedTuple):
    """Which of the record's levels are kept up."""

    guarded: bool
    start_power: bool  # the power, if the starting weights are not zero
    power: bool
    input: bool
    desired: bool
    error: bool


def _upkeep(kernel: Kernel, guarded: bool, monitored: bool) -> _Upkeep:
    def is_used(*names: str) -> bool:
        return guarded or (kernel.uses_levels and any(may_use(each, names) for each in kernel.hooks))

    power = is_used("power", "peak_power", "_age") or bool(kernel.direction or kernel.normalization)
    others = ["_input_energy", "_seen"], ["peak_desired"], ["recent_error_power"]
    return _Upkeep(
        guarded, monitored and not power, power, *(monitored or is_used(*names) for names in others)
    )


def stages(kernel: Kernel, dtype: np.dtype, guarded: bool, monitored: bool) -> tuple[Any, Any, Any, Any]:
    """The functions `start`, `hear`, `respond` and `finish`.

    A `monitored` filter keeps the levels that show divergence, and others keep only what they use. Each
    stage is made from no more than it depends on, so that rules and loops share what has been compiled.
    """
    upkeep, one_tap = _upkeep(kernel, guarded, monitored), kernel.normalization == Normalization.LARGEST
    form = _Form(not (kernel.step or one_tap), one_tap, kernel.direction, kernel.leak, kernel.normalization)
    respond = _responding(kernel, guarded, upkeep.error)
    return _starting(kernel.direction), _hearing(form, upkeep, dtype), respond, _finishing(form)


@functools.cache
def _starting(direction: Hook | None) -> Any:
    direction = hook(direction)

    def start(state: Any, w: Any, first: Any, h: Any, line: Any) -> None:
        begin(state, direction, h, line)
        copy(w, first)
        state.damping, state._start_power = 1.0, 0.0
        for i in range(len(w)):
            state._start_power += abs2(first[i])

    return inline(start)


@functools.cache
def _hearing(form: _Form, upkeep: _Upkeep, dtype: np.dtype) -> Any:
    dense, one_tap, normalization = form.dense, form.one_tap, int(form.normalization)
    direction, leaks, leak = hook(form.direction), form.leak is not None, hook(form.leak) or no_leak
    conjugates, ahead = direction is None, dtype.kind != "c"
    may_overflow = dense and ahead and np.finfo(dtype).bits == 32
    guarded, for_start, keeps_power, keeps_input, keeps_desired, _ = upkeep

    def hear(state: Any, w: Any, first: Any, h: Any, line: Any, tables: Any, ties: Any, desired: Any) -> Any:
        """Take in line[0], and leave the weights from before its update in `w`."""
        taps, pending, y, norm = len(w), _narrow(state._pending_gain, w), 0.0, 0.0
        if dense:
            keep = leak(state) if state.sample else 1.0
            y = update_and_filter((leaks, conjugates, ahead), w, keep, pending, window(h, 1, taps), line)
        if one_tap:
            y = dot(w, line) + pending * line[at(state._pending_tap)]
            w[at(state._pending_tap)] += pending

        if keeps_input:
            track_input(state, line[0])
        if keeps_power or may_overflow or (for_start and rarely(state._start_power > 0)):
            norm, tap = listen(state, normalization, direction, tables, ties, h, line)
            if one_tap:
                state._pending_tap = tap
        if may_overflow and rarely(0.0 < state.power < 1e-30 or state.peak_power > 1e30):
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

    return inline(hear)


@functools.cache
def _responding(kernel: Kernel, guarded: bool, keeps_error: bool) -> Any:
    gain, step, normalization = hook(kernel.gain), hook(kernel.step, is_step=True), int(kernel.normalization)
    whole_step, one_tap = step is not None, kernel.normalization == Normalization.LARGEST

    def respond(state: Any, w: Any, line: Any, desired: Any, memory: Any, heard: Any) -> Any:
        """Return the output, and adapt."""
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

    return inline(respond)


@functools.cache
def _finishing(form: _Form) -> Any:
    dense, conjugates, leak = form.dense, form.direction is None, hook(form.leak) or no_leak

    def finish(state: Any, w: Any, h: Any, final: Any) -> None:
        """Put the weights with their last update in `final`."""
        pending = _narrow(state._pending_gain, w)
        if dense:
            keep = leak(state) if state.sample else 1.0
            for i in range(len(w)):
                final[i] = keep * w[i] + pending * (np.conj(h[i]) if conjugates else h[i])
        else:
            copy(final, w)
            final[at(state._pending_tap)] += pending

    return inline(finish)
