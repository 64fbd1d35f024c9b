"""The part of each sample's work that depends on the input alone. Both loop orders share it."""

from typing import Any

import numpy as np

from lqlms.engine.arithmetic import abs2
from lqlms.engine.compiling import inline, rarely
from lqlms.engine.kernel import Normalization
from lqlms.engine.simd import window
from lqlms.engine.windows import at, largest_tap, sliding_sum


class Range:
    """What keeps every intermediate result finite in one precision."""

    def __init__(self, dtype: np.dtype) -> None:
        single = np.finfo(dtype).bits == 32
        self.largest_sample = 1e30 if single else 1e100
        self.silent_power = 1e-60 if single else 1e-280
        self.widest_norm = 1e8 if single else 1e100


@inline
def begin(state: Any, direction: Any, h: Any, x: Any) -> None:
    """Take in the delay line from before the first sample. Its oldest entry is about to leave."""
    state._input_energy = 0.0
    for i in range(len(x) - 1):
        state._input_energy += abs2(x[i])
        if direction is not None:
            h[i] = direction(state, x[i] * state._inverse_level)


@inline
def _rescale(state: Any, direction: Any, h: Any, x: Any) -> None:
    """Measure samples against the largest in the delay line, so that their powers stay in range."""
    largest = 0.0
    for i in range(len(x)):
        largest = max(largest, abs(x[i] * 1.0))
    state._inverse_level = 1.0 / largest
    state._rescales += 1
    for i in range(len(x)):
        h[i] = direction(state, x[i] * state._inverse_level)


@inline
def listen(state: Any, normalization: int, direction: Any, tables: Any, ties: Any, h: Any, x: Any) -> Any:
    """Take in x[0]: set h[0] and `state.power`. Returns HᵀX and, if H is one tap, which.

    `h` is `x` itself for a rule that has no direction of its own.
    """
    taps = len(x)
    age = state._age + 1 if state._age + 1 < taps else 0
    norm_table = window(tables, taps + 1, taps + 1)
    norm, state._fresh_power = sliding_sum(tables, state._fresh_power, age, x, x, True)
    state.power = norm
    state.peak_power = max(state.peak_power, norm)
    tap = 0
    if normalization == Normalization.LARGEST:
        tap = largest_tap(state, norm_table, ties, age, x)
        norm = abs2(x[at(tap)])
    elif direction is not None:
        h[0] = direction(state, x[0] * state._inverse_level)
        if normalization != Normalization.NONE:
            norm, state._fresh_norm = sliding_sum(norm_table, state._fresh_norm, age, h, x, False)
        if normalization == Normalization.SCALE_FREE and state.power > state._silent_power:
            relative = norm * state._inverse_level
            if not (relative < state._widest_norm and relative * state._widest_norm > 1.0):
                _rescale(state, direction, h, x)
                age = 0
                _, state._fresh_power = sliding_sum(tables, 0.0, age, x, x, True)
                norm, state._fresh_norm = sliding_sum(norm_table, 0.0, age, h, x, False)
    state._age = age
    return norm, tap


@inline
def step_scale(state: Any, normalization: int, norm: float) -> float:
    """What multiplies the rule's gain."""
    if normalization == Normalization.NONE:
        return state.damping
    return 0.0 if rarely(state.power <= state._silent_power) or rarely(norm == 0.0) else state.damping / norm


@inline
def no_leak(state: Any) -> float:
    return 1.0
