"""What word lengths do to an experiment: the floor that is lost, and why."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lqlms.experiment import Experiment
from lqlms.fixed_point.rule import FixedPoint
from lqlms.fixed_point.vectors import PortVectors, port_vectors
from lqlms.parameters import Progress
from lqlms.simulation.batch import trial_data
from lqlms.simulation.ensemble import Run

HEADROOM = 1.4  # above the largest value in sight, for other trials and for overshoot
WORD_LENGTHS = (*range(4, 17), 18, 20, 22, 24)


def _first_trial(experiment: Experiment) -> dict[str, Any]:
    return trial_data(experiment.scenario, experiment.noise_variance, experiment.rule, range(1))(0)


def fitted_ranges(experiment: Experiment) -> dict[str, float]:
    """A `data_range` and a `weight_range` that just hold the experiment's signals and weights."""
    trial, truth = _first_trial(experiment), experiment.scenario.responses[:, : experiment.taps]
    peaks = {
        "data_range": max(np.abs(trial["x"]).max(), np.abs(trial["d"]).max()),
        "weight_range": np.abs(truth).max() + (experiment.start == "offset"),
    }
    return {name: float(np.clip(HEADROOM * v, *FixedPoint.param[name].bounds)) for name, v in peaks.items()}


def first_trial_vectors(experiment: Experiment, history: int) -> PortVectors:
    """The words of the first trial of an experiment whose rule is a `FixedPoint`."""
    rule: Any = experiment.resolved_rule
    return port_vectors(rule, **_first_trial(experiment), history=history, warn=False)


class Symptoms(NamedTuple):
    """Of the first trial. The first two are measured at the end of the run."""

    idle: float  #: The share of samples on which no weight moved.
    bias: float  #: The weights' mean distance above those of floating point, in last places.
    saturations: dict[str, int]
    diagnosis: str


def symptoms(experiment: Experiment, fixed: Run, floating: Run) -> Symptoms:
    size = experiment.iterations
    first = size - max(1, size // 8)
    ours, theirs = (run.trace.detail(first, columns=50) for run in (fixed, floating))
    vectors = first_trial_vectors(experiment, size)
    with np.errstate(over="ignore", invalid="ignore"):
        bias = np.mean(ours.weights - theirs.weights) / vectors.rule.weight_word.place
    idle = max(0.0, 1 - float(ours.totals.sum()) / (size - first))
    return Symptoms(idle, float(bias), vectors.saturations, vectors.diagnosis)


def floors_by_word_length(
    experiment: Experiment, lengths: Sequence[int] = WORD_LENGTHS, progress: Progress | None = None
) -> np.ndarray:
    """The floor of an experiment whose rule is a `FixedPoint`, for each length of the weights."""
    floors: list[float] = []
    for bits in lengths:
        if progress:
            progress(len(floors), len(lengths))
        floors.append(experiment.replace(rule=experiment.rule.replace(weight_bits=bits)).run().floor)
    return np.array(floors)
