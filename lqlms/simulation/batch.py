"""Running a rule on a batch of trials, in whichever loop order is faster."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from lqlms.cache import shared
from lqlms.engine import Kernel, Normalization
from lqlms.engine.lanes import WIDTH, recording_loop, recursion_loop
from lqlms.engine.state import RUNNING_FIELDS, aligned_zeros, window_tables
from lqlms.engine.tally import scoring_loop
from lqlms.filtering import Filter, first_record
from lqlms.parameters import identity
from lqlms.rules import Rule
from lqlms.simulation.scenario import Scenario

_LONGEST_IN_LANES = 1024  # beyond this, even one narrow strip overflows the processor's nearest cache
_LONGEST_SIDE_BY_SIDE = 40  # a short filter needs a wide strip to keep the processor busy
_LONGEST_WITH_IDLE_LANES = 64
_DOUBLE = np.dtype(float)


def trial_data(
    scenario: Scenario, noise_variance: float, rule: Rule, trials: range
) -> Callable[[int], dict[str, Any]]:
    """A function that gives one row of a batch, as the arguments of `adapt` that follow the rule."""
    past = scenario.taps + rule.lookback - 1
    inputs, starts = scenario.inputs(trials, past), scenario.starting_weights(trials)
    clean, noise = scenario.clean_outputs(trials), scenario.unit_noise(trials)
    return lambda row: {
        "x": inputs[row, past:],
        "d": clean[row] + noise_variance**0.5 * noise[row],
        "weights": starts[row],
        "past": inputs[row, :past],
        "seed": scenario.tie_seed(trials[row]),
    }


def _width(taps: int, trials: range) -> int:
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
def _strips(scenario: Scenario, trials: range) -> tuple[np.ndarray, ...]:
    """The input, clean output, unit noise and starting weights, as the lanes take them."""
    width = _width(scenario.taps, trials)
    others = scenario.clean_outputs(trials), scenario.unit_noise(trials), scenario.starting_weights(trials)
    x = _in_strips(scenario.inputs(trials, scenario.taps - 1), width, margin=1)
    return x, *(_in_strips(rows, width) for rows in others)


def reads(*hooks: Any) -> set[str]:
    """The attributes and globals that hooks name, and those that their helper functions name."""
    names: set[str] = set()
    for hook in filter(inspect.isfunction, hooks):
        own = set(hook.__code__.co_names) - {hook.__name__}
        helpers = (hook.__globals__.get(name) for name in own)
        names |= own | reads(*(getattr(helper, "py_func", helper) for helper in helpers))
    return names


def _has_moves(kernel: Kernel) -> bool:
    """Whether the weights move along something other than the input, which has to be recorded too."""
    return bool(kernel.direction) or kernel.normalization == Normalization.LARGEST


@functools.lru_cache(maxsize=64)
def _fits_lanes(rule: Rule, taps: int) -> bool:
    """Trials in lanes share one record, so the hooks must not depend on anything that changes in it."""
    kernel, changing = rule.kernel(), {*RUNNING_FIELDS, *rule.initial_state(taps)}
    longest = _LONGEST_IN_LANES // (2 if _has_moves(kernel) else 1)
    return not (kernel.step or taps > longest or reads(*kernel.hooks) & changing)


@shared
def _recording(
    scenario: Scenario, trials: range, key: Hashable, *, rule: Rule
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each sample's direction and scale, and the trials that they do not describe in full."""
    kernel, taps, size, x = rule.kernel(), scenario.taps, scenario.iterations, _strips(scenario, trials)[0]
    records = first_record(rule, taps, _DOUBLE).repeat(len(trials))
    records["_seen"] = taps - 1
    records["_seed"] = [scenario.tie_seed(trial) for trial in trials]
    moves = _empty_strips(len(trials), x.shape[1] if _has_moves(kernel) else 1, x.shape[2])
    scales, complete = _empty_strips(len(trials), size, x.shape[2]), np.empty(len(trials), bool)
    loop = recording_loop(kernel.direction, kernel.normalization, records.dtype)
    loop(records, x, np.zeros((2, size + taps)), *window_tables(taps), moves, scales, complete)
    return moves, scales, np.flatnonzero(~complete).tolist()


class Outcome(NamedTuple):
    """What a batch did. The first two are strips × samples × trials."""

    excess: np.ndarray
    distances: np.ndarray  #: ‖W_true − W‖² at each snapshot.
    diverged: np.ndarray  #: The trials whose filter said so itself.


class Batches:
    """Runs a rule on one batch after another, with snapshots at every `every`th iteration and at the end."""

    def __init__(self, scenario: Scenario, noise_variance: float, rule: Rule, every: int) -> None:
        self._scenario, self._noise_variance, self._rule, self._every = scenario, noise_variance, rule, every
        self._dtype = np.dtype(complex if scenario.is_complex else float)
        self.snapshots, self._truth = _snapshots(scenario, every)

    def _takes_lanes(self, trials: range) -> bool:
        is_real = self._dtype == _DOUBLE
        return is_real and len(trials) % WIDTH == 0 and _fits_lanes(self._rule, self._scenario.taps)

    def draw(self, trials: range) -> None:
        """Put a batch's data in the cache."""
        self._scenario.unit_noise(trials)
        if self._takes_lanes(trials):
            _strips(self._scenario, trials)

    def run(self, trials: range, count: int, on_trial: Callable[[int], Any]) -> Outcome:
        """Only the first `count` trials are wanted. The rest fill up a strip."""
        width = _width(self._scenario.taps, trials)
        sizes = self._scenario.iterations, len(self._truth)
        excess, distances = (np.empty((len(trials) // width, size, width)) for size in sizes)
        outcome = Outcome(excess, distances, np.zeros(count, bool))
        # A long filter's last trial or two are quicker alone than in a strip that is half empty.
        together = count if self._scenario.taps <= _LONGEST_WITH_IDLE_LANES else (count + 1) // WIDTH * WIDTH
        left = list(range(count))
        if together and self._takes_lanes(trials):
            left = self._in_lanes(trials, -(-together // width), outcome) + left[together:]
        if left := sorted({row for row in left if row < count}):
            self._one_by_one(trials, left, outcome, on_trial)
        return outcome

    def _in_lanes(self, trials: range, strips: int, outcome: Outcome) -> list[int]:
        """Returns the rows that the lanes could not do."""
        scenario, (loop, record, key) = self._scenario, self._recursion
        moves, scales, left = _recording(scenario, trials, key, rule=self._rule)
        room = aligned_zeros((scenario.taps + 2) * scales.shape[2], _DOUBLE)
        *signals, start = _strips(scenario, trials)
        data = *signals, start[:strips], moves, scales, self._noise_variance**0.5
        loop(record, *data, room, outcome.excess, self._truth, outcome.distances, self._every)
        return left

    @functools.cached_property
    def _recursion(self) -> tuple[Any, np.ndarray, Hashable]:
        """Its loop and record, and what the recording depends on. Mostly, all steps can share one."""
        kernel, record = self._rule.kernel(), first_record(self._rule, self._scenario.taps, _DOUBLE)
        form = kernel.direction is not None, kernel.normalization == Normalization.LARGEST
        key = self._rule if "mu" in reads(kernel.direction) else (kernel, identity(self._rule, without="mu"))
        return recursion_loop(kernel.gain, kernel.leak, *form, record.dtype), record, key

    def _one_by_one(
        self, trials: range, rows: list[int], outcome: Outcome, on_trial: Callable[[int], Any]
    ) -> None:
        data = trial_data(self._scenario, self._noise_variance, self._rule, trials)
        clean = np.ascontiguousarray(self._scenario.clean_outputs(trials), self._dtype)
        for row in rows:
            on_trial(trials[row])
            options, (strip, lane) = data(row), divmod(row, outcome.excess.shape[2])
            x, d = options.pop("x"), options.pop("d")
            result = Filter(self._rule, history=self._every, warn=False, **options).process(x, d)
            ends = result.output, result.history, result.weights
            scoring_loop(self._dtype)(
                clean[row], *ends, self._truth, lane, outcome.excess[strip], outcome.distances[strip]
            )
            outcome.diverged[row] = result.diverged


@shared
def _snapshots(scenario: Scenario, every: int) -> tuple[np.ndarray, np.ndarray]:
    """Their iterations, and the true weights there."""
    iterations = np.append(np.arange(0, scenario.iterations, every), scenario.iterations)
    dtype = complex if scenario.is_complex else float
    return iterations, np.ascontiguousarray(scenario.true_weights(iterations), dtype)
