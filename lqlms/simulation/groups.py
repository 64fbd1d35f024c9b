"""Running a batch's trials in the interleaved loop, a small group at a time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lqlms.cache import shared
from lqlms.engine.interleaved import GROUP, Trials, interleaved_loop
from lqlms.engine.lanes import WIDTH
from lqlms.engine.simd import VECTOR_BYTES
from lqlms.engine.state import aligned_zeros, copies, window_tables
from lqlms.filtering import loop_for, memory_parts, out_of_range
from lqlms.rules import Rule
from lqlms.simulation.scenario import Scenario

_MOST_BYTES_OF_WEIGHTS, _MOST_BYTES_OF_MEMORY = 2**11, 2**14


def first_records(scenario: Scenario, trials: range, first: np.ndarray) -> np.ndarray:
    """Each trial's record, with a full delay line."""
    records, seed = copies(first, len(trials)), scenario.tie_seed(trials.start)
    records["_seen"], records["_seed"] = scenario.taps - 1, np.arange(len(trials)) + seed
    return records


@shared
def data_in_rows(scenario: Scenario, trials: range, lookback: int) -> tuple[np.ndarray, ...]:
    """The input, clean output, unit noise and starting weights, as the interleaved loop takes them."""
    inputs = scenario.inputs(trials, scenario.taps + lookback - 1)
    lines = np.zeros((len(trials), inputs.shape[1] + VECTOR_BYTES), scenario.dtype)
    lines[:, : inputs.shape[1]] = inputs[:, ::-1]
    others = scenario.clean_outputs(trials), scenario.unit_noise(trials), scenario.starting_weights(trials)
    return lines, *(np.ascontiguousarray(rows, scenario.dtype) for rows in others)


def new_trials(scenario: Scenario, trials: range, rule: Rule, *results: np.ndarray) -> Trials:
    lines, *others = data_in_rows(scenario, trials, rule.lookback)
    count, taps, dtype = len(trials), scenario.taps, lines.dtype
    weights = aligned_zeros(count * (taps // WIDTH + 1) * WIDTH, dtype).reshape(count, -1)
    directions = np.zeros(lines.shape if rule.kernel().direction else (count, 0), dtype)
    return Trials(weights, directions, *window_tables(taps, count), lines, *others, *results)


@functools.lru_cache(maxsize=256)
def _group_size(rule: Rule, taps: int, dtype: np.dtype) -> int:
    """1 if a group would overflow the fastest cache, or if the rule hands out the same memory again."""
    if taps * dtype.itemsize > _MOST_BYTES_OF_WEIGHTS:
        return 1
    parts, again = (memory_parts(rule, rule.make_memory(taps, dtype)) for _ in range(2))
    is_large = sum(part.nbytes for part in parts) > _MOST_BYTES_OF_MEMORY
    return 1 if is_large or any(map(np.may_share_memory, parts, again)) else GROUP


def run_in_groups(
    rule: Rule, states: np.ndarray, batch: Trials, rows: list[int], on_row: Callable[[int], Any], *others: Any
) -> None:
    """`others` are the loop's arguments from the noise's deviation on."""
    taps, dtype = batch.starts.shape[1], batch.starts.dtype
    loop, size = None, _group_size(rule, taps, dtype)
    for first in range(0, len(rows), size):
        group = rows[first : first + size]
        on_row(group[0])
        memories = tuple(rule.make_memory(taps, dtype) for _ in group)
        loop = loop or loop_for(interleaved_loop, rule, taps, dtype, memories[0])
        try:
            loop(states, batch, np.array(group, np.intp), (memories * GROUP)[:GROUP], *others)
        except IndexError as error:
            raise out_of_range(rule, taps, error) from None
        del memories  # or two of RLS's matrices would be held at once
