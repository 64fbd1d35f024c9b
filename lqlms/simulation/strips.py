"""What the lanes need: which rules fit them, and a batch's data and recording in strips of trials."""

import functools
from collections.abc import Hashable

import numpy as np

from lqlms.cache import shared
from lqlms.engine import Kernel, Normalization
from lqlms.engine.checking import may_use
from lqlms.engine.lanes import WIDTH, recording_loop
from lqlms.engine.state import RUNNING_FIELDS, aligned_zeros, window_tables
from lqlms.filtering import first_record
from lqlms.rules import Rule
from lqlms.simulation.groups import first_records
from lqlms.simulation.scenario import Scenario

_LONGEST_IN_LANES = 1024  # beyond this, one signal at a time makes better use of the processor's cache
_LONGEST_SIDE_BY_SIDE = 40  # a short filter needs a wide strip to keep the processor busy
_DOUBLE = np.dtype(float)


def strip_width(taps: int, trials: range) -> int:
    return len(trials) if taps <= _LONGEST_SIDE_BY_SIDE else min(WIDTH, len(trials))


def _in_strips(rows: np.ndarray, width: int, margin: int = 0) -> np.ndarray:
    """Trials × samples as strips × samples × trials, between `margin` rows of zeros."""
    size = rows.shape[1]
    strips = _empty_strips(len(rows), size + 2 * margin, width)
    strips[:, margin : margin + size] = rows.reshape(-1, width, size).mT
    return strips


def _empty_strips(trials: int, size: int, width: int) -> np.ndarray:
    return aligned_zeros(trials * size, _DOUBLE).reshape(-1, size, width)


@shared
def data_in_strips(scenario: Scenario, trials: range) -> tuple[np.ndarray, ...]:
    """The input, clean output, unit noise and starting weights, as the lanes take them."""
    width = strip_width(scenario.taps, trials)
    others = scenario.clean_outputs(trials), scenario.unit_noise(trials), scenario.starting_weights(trials)
    x = _in_strips(scenario.inputs(trials, scenario.taps - 1), width, margin=1)
    return x, *(_in_strips(rows, width) for rows in others)


def _has_moves(kernel: Kernel) -> bool:
    """Whether the weights move along something other than the input, which has to be recorded too."""
    return bool(kernel.direction) or kernel.normalization == Normalization.LARGEST


@functools.lru_cache(maxsize=64)
def fits_lanes(rule: Rule, taps: int) -> bool:
    """Trials in lanes share one record, so the hooks must not depend on anything that changes in it."""
    kernel, changing = rule.kernel(), {*RUNNING_FIELDS, *rule.initial_state(taps)}
    longest = _LONGEST_IN_LANES // (2 if _has_moves(kernel) else 1)
    return not (kernel.step or taps > longest or any(may_use(hook, changing) for hook in kernel.hooks))


@shared
def recording(
    scenario: Scenario, trials: range, key: Hashable, *, rule: Rule
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each sample's direction and scale, and the trials that they do not describe in full."""
    kernel, taps, size, x = (
        rule.kernel(),
        scenario.taps,
        scenario.iterations,
        data_in_strips(scenario, trials)[0],
    )
    records = first_records(scenario, trials, first_record(rule, taps, _DOUBLE))
    moves = _empty_strips(len(trials), x.shape[1] if _has_moves(kernel) else 1, x.shape[2])
    scales, complete = _empty_strips(len(trials), size, x.shape[2]), np.empty(len(trials), bool)
    loop = recording_loop(kernel.direction, kernel.normalization, records.dtype)
    loop(records, x, np.zeros((2, size + taps)), *window_tables(taps), moves, scales, complete)
    return moves, scales, np.flatnonzero(~complete).tolist()
