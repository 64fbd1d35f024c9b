"""Averaging a rule's trials, a batch at a time so that memory does not grow with their number."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lqlms.cache import CAPACITY_BYTES, shared
from lqlms.engine.guard import OPENING_SAMPLES
from lqlms.engine.lanes import WIDTH
from lqlms.engine.tally import averaging_loop, tally_loop
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.simulation.batch import Batches, trial_data
from lqlms.simulation.scenario import Scenario
from lqlms.trace import Trace

Job = tuple[Scenario, float, Rule, int]  # with the noise variance and the number of trials

BATCH_TRIALS = 20
_BATCH_SAMPLES = 2_000_000
_SNAPSHOTS = 200
_BYTES_PER_SAMPLE = 100  # of the cache: the data in both layouts, and a few recordings


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The outcome of `Experiment.run`. Means include the diverged trials, and are ∞ once one overflows."""

    rule: Rule  #: The rule as it ran, with the default step filled in.
    scenario: Scenario
    noise_variance: float
    trials: int
    excess_mse: np.ndarray  #: At each iteration, the mean over trials of |Xᵀ(W_true − W)|² before the update.
    excess_mse_std: np.ndarray  #: Its standard deviation over trials.
    weight_error: np.ndarray  #: The mean of ‖W_true − W‖² at each of `weight_error_iterations`.
    weight_error_iterations: np.ndarray  #: About 200, evenly spaced; the last is after the final update.
    diverged: int  #: How many trials diverged.

    @property
    def floor(self) -> float:
        """The mean excess MSE over the last eighth of the run."""
        with np.errstate(over="ignore"):
            return float(self.excess_mse[-max(1, len(self.excess_mse) // 8) :].mean())

    @property
    def diagnosis(self) -> str:
        """What went wrong, if any trial diverged."""
        if not self.diverged:
            return ""
        cause = self.rule.explain_divergence(self.scenario.taps, self.scenario.signal.power)
        return f"{self.diverged} of {self.trials} trials diverged. {cause}"

    @functools.cached_property
    def trace(self) -> Trace:
        """The first trial in detail: its coefficient trajectories and each tap's updates."""
        return Trace(self.rule, **trial_data(self.scenario, self.noise_variance, self.rule, range(1))(0))

    def __repr__(self) -> str:
        return (
            f"<Run of {self.rule!r}: {self.trials} trials, {self.diverged} diverged, floor {self.floor:.3g}>"
        )


def _batches(iterations: int, trials: int) -> Iterator[range]:
    """The last may run past `trials`, to fill a strip."""
    size = min(BATCH_TRIALS, _BATCH_SAMPLES // iterations // WIDTH * WIDTH) or 1
    for first in range(0, trials, size):
        yield range(first, first + min(size, -(-(trials - first) // WIDTH) * WIDTH))


@shared
def _unadapted_error(scenario: Scenario, trials: range) -> np.ndarray:
    """For each trial, a generous measure of the error that no adaptation at all would leave."""
    frame = max(OPENING_SAMPLES, scenario.taps, scenario.iterations // _SNAPSHOTS)

    def loudest(signals: np.ndarray) -> np.ndarray:
        starts = np.arange(0, scenario.iterations, frame)
        return np.add.reduceat(np.abs(signals) ** 2, starts, axis=1).max(axis=1) / min(
            frame, scenario.iterations
        )

    if scenario.start == "zero":
        return loudest(scenario.clean_outputs(trials))
    misses = scenario.starting_weights(trials) - scenario.responses[0, : scenario.taps]
    offset = np.sum(np.abs(misses) ** 2, axis=1) * loudest(scenario.inputs(trials, 0))
    return loudest(scenario.clean_outputs(trials)) + offset


def check_data_type(scenario: Scenario, rule: Rule) -> None:
    if scenario.is_complex and not rule.accepts_complex:
        raise ValueError(f"{type(rule).__name__} takes real data only; got a complex signal or system")


def draws(scenario: Scenario, noise_variance: float, rule: Rule, trials: int) -> Iterator[Callable[[], Any]]:
    """Calls that draw a run's data ahead of it, in any order, as far as the cache has room."""
    runner = Batches(scenario, noise_variance, rule, _snapshot_spacing(scenario.iterations))

    def draw(batch: range) -> None:
        runner.draw(batch)
        _unadapted_error(scenario, batch)

    for batch in _batches(scenario.iterations, trials):
        if batch.stop * scenario.iterations * _BYTES_PER_SAMPLE > CAPACITY_BYTES:
            return
        yield functools.partial(draw, batch)


def _snapshot_spacing(iterations: int) -> int:
    return -(-iterations // _SNAPSHOTS)


def run_ensemble(
    scenario: Scenario, noise_variance: float, rule: Rule, trials: int, progress: Progress | None = None
) -> Run:
    return next(filter(None, batch_by_batch(scenario, noise_variance, rule, trials, progress)))


def batch_by_batch(
    scenario: Scenario, noise_variance: float, rule: Rule, trials: int, progress: Progress | None
) -> Iterator[Run | None]:
    """Yields None after each batch, and then the run. Runs that take turns find each other's data cached."""
    size = scenario.iterations
    check_data_type(scenario, rule)
    every = _snapshot_spacing(size)
    frame = -(-size // max(1, size // max(every, OPENING_SAMPLES)))
    runner, memory = Batches(scenario, noise_variance, rule, every), max(OPENING_SAMPLES, scenario.taps)
    sums, weight_error, diverged = np.zeros((2, size)), np.zeros(len(runner.snapshots)), 0
    report = progress or (lambda done, total: None)
    for batch in _batches(size, trials):
        count = min(batch.stop, trials) - batch.start
        excess, distances, allowances = runner.run(batch, count, lambda trial: report(trial, trials))
        references = (_unadapted_error(scenario, batch) + noise_variance + allowances)[:count]
        room = np.zeros((3, len(batch) + WIDTH))
        diverged += tally_loop()(excess, distances, references, room, frame, memory, sums, weight_error)
        report(batch.start + count, trials)
        del excess, distances
        yield None
    averaging_loop()(sums, weight_error, trials)
    mean, deviation = sums
    snapshots = runner.snapshots.copy()
    yield Run(rule, scenario, noise_variance, trials, mean, deviation, weight_error, snapshots, diverged)
