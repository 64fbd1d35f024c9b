"""The guard that carries a normalized rule through quiet passages, and the test for divergence.

Both compare the signals only with their own past, so neither depends on the unit.
"""

from typing import Any

from lqlms.engine.arithmetic import abs2
from lqlms.engine.compiling import inline, rarely

LEVEL_DROP_DAMPING = 0.2  # the share of the step that is kept when both signals drop for good
OPENING_SAMPLES = 32  # before this, a steady signal's mean power is too uncertain for the usual test
RISE, OPENING_RISE = 30.0, 1e4
USELESS = 0.9  # weights that leave this share of the desired signal's energy have learned nothing
LASTING_EXCESS, PEAK_EXCESS = 20.0, 1e6


@inline
def pause_damping(state: Any, taps: int) -> float:
    """1, or less in proportion once the delay line's power is below `regularization` times the usual."""
    threshold = state.regularization * state._input_energy * min(state._seen, taps)
    level = state.power * state._seen
    return level / threshold if rarely(level < threshold) else 1.0


@inline
def level_drop_damping(state: Any, damping: float) -> float:
    """Give part of the step back if the desired signal fell as far as the input did: that is no pause."""
    input_level = damping * state.regularization * state._desired_energy
    desired_level = state._recent_desired * (state.sample + 1)
    ratio = input_level / desired_level if input_level < desired_level else 1.0
    return max(damping, LEVEL_DROP_DAMPING * (ratio * ratio) * (ratio * ratio))


@inline
def input_has_risen(state: Any) -> bool:
    """Whether the input is now so much louder that all before it was a quiet opening."""
    risen = state._input_energy > state._rise_level * state._seen
    if rarely(risen or state.sample == OPENING_SAMPLES):
        factor = RISE if state.sample >= OPENING_SAMPLES else OPENING_RISE
        state._rise_level = factor * state._input_energy / state._seen
    return risen and state.sample > 0 and state.regularization > 0


@inline
def learned_only_noise(state: Any) -> bool:
    return state._error_energy > USELESS * state._past_desired_energy


@inline
def track_input(state: Any, sample: Any) -> None:
    state._input_energy += abs2(sample)
    state._seen += 1.0


@inline
def track_desired(state: Any, desired: Any, guarded: bool) -> None:
    power = abs2(desired)
    if guarded:
        state._past_desired_energy = state._desired_energy
        state._desired_energy += power
    state._recent_desired += state._smoothing * (power - state._recent_desired)
    state.peak_desired = max(state.peak_desired, state._recent_desired)


@inline
def track_error(state: Any, error: Any, guarded: bool) -> None:
    power = abs2(error)
    if guarded:
        state._error_energy += power
    state.recent_error_power += state._smoothing * (power - state.recent_error_power)
    state._peak_error = max(state._peak_error, state.recent_error_power)


@inline
def is_stable(recent_error: Any, peak_error: Any, reference: Any) -> Any:
    """Whether the error's power is in proportion to `reference`, what no adaptation at all would leave."""
    return (recent_error <= LASTING_EXCESS * reference) & (peak_error <= PEAK_EXCESS * reference)
