"""Running a rule on a batch of trials, in whichever loop order is faster."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from lqlms.cache import shared
from lqlms.engine import Normalization
from lqlms.engine.checking import may_use
from lqlms.engine.lanes import WIDTH, recursion_loop
from lqlms.engine.state import aligned_zeros
from lqlms.filtering import first_record
from lqlms.parameters import identity
from lqlms.rules import Rule
from lqlms.simulation.groups import data_in_rows, first_records, new_trials, run_in_groups
from lqlms.simulation.scenario import Scenario
from lqlms.simulation.strips import data_in_strips, fits_lanes, recording, strip_width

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


class Outcome(NamedTuple):
    """What a batch did. The first two are strips × samples × trials."""

    excess: np.ndarray
    distances: np.ndarray  #: ‖W_true − W‖² at each snapshot.
    allowances: np.ndarray  #: What each trial's rule adds to the error that counts as stable.


class Batches:
    """Runs a rule on one batch after another, with snapshots at every `every`th iteration and at the end."""

    def __init__(self, scenario: Scenario, noise_variance: float, rule: Rule, every: int) -> None:
        self._scenario, self._noise_variance, self._rule, self._every = scenario, noise_variance, rule, every
        self.snapshots, self._truth = _snapshots(scenario, every)
        self._record = first_record(rule, scenario.taps, self._truth.dtype)

    def _takes_lanes(self, trials: range) -> bool:
        is_real = self._truth.dtype == _DOUBLE
        return is_real and len(trials) % WIDTH == 0 and fits_lanes(self._rule, self._scenario.taps)

    def draw(self, trials: range) -> None:
        """Put a batch's data in the cache."""
        if self._takes_lanes(trials):
            data_in_strips(self._scenario, trials)
        else:
            data_in_rows(self._scenario, trials, self._rule.lookback)

    def run(self, trials: range, count: int, on_trial: Callable[[int], Any]) -> Outcome:
        """Only the first `count` trials are wanted. The rest fill up a strip."""
        takes_lanes = self._takes_lanes(trials)
        width = strip_width(self._scenario.taps, trials) if takes_lanes else min(WIDTH, len(trials))
        strips, size = len(trials) // width, self._scenario.iterations
        excess = np.empty(len(trials) * size + WIDTH)[:-WIDTH].reshape(strips, size, width)
        distances = np.empty((strips, len(self.snapshots), width))
        outcome = Outcome(excess, distances, self._record["output_allowance"].repeat(len(trials)))
        # A long filter's last trial or two are quicker alone than in a strip that is half empty.
        together = count if self._scenario.taps <= _LONGEST_WITH_IDLE_LANES else (count + 1) // WIDTH * WIDTH
        left = list(range(count))
        if together and takes_lanes:
            left = self._in_lanes(trials, -(-together // width), outcome) + left[together:]
        if left := sorted({row for row in left if row < count}):
            batch = new_trials(self._scenario, trials, self._rule, excess, distances)
            states = first_records(self._scenario, trials, self._record)
            others = self._noise_variance**0.5, self._truth, self._every, self._scenario.change
            run_in_groups(self._rule, states, batch, left, lambda row: on_trial(trials[row]), *others)
            outcome.allowances[:] = states["output_allowance"]
        return outcome

    def _in_lanes(self, trials: range, strips: int, outcome: Outcome) -> list[int]:
        """Returns the rows that the lanes could not do."""
        scenario, (loop, key) = self._scenario, self._recursion
        moves, scales, left = recording(scenario, trials, key, rule=self._rule)
        room = aligned_zeros((scenario.taps + 2) * scales.shape[2], _DOUBLE)
        *signals, start = data_in_strips(scenario, trials)
        data = *signals, start[:strips], moves, scales, self._noise_variance**0.5
        results = outcome.excess, self._truth, outcome.distances, self._every, scenario.change
        loop(self._record, *data, room, *results)
        return left

    @functools.cached_property
    def _recursion(self) -> tuple[Any, Hashable]:
        """Its loop, and what the recording depends on. Mostly, all steps can share one."""
        kernel = self._rule.kernel()
        form = kernel.direction is not None, kernel.normalization == Normalization.LARGEST
        key = (
            self._rule if may_use(kernel.direction, {"mu"}) else (kernel, identity(self._rule, without="mu"))
        )
        return recursion_loop(kernel.gain, kernel.leak, *form, self._record.dtype), key


@shared
def _snapshots(scenario: Scenario, every: int) -> tuple[np.ndarray, np.ndarray]:
    """Their iterations, and the true weights before and after the system's change."""
    iterations = np.append(np.arange(0, scenario.iterations, every), scenario.iterations)
    return iterations, np.ascontiguousarray(scenario.responses[:, : scenario.taps], scenario.dtype)
