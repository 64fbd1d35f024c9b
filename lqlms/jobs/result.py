"""One rule's run over the whole signal, and what came of it."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from lqlms.files.writing import Stream
from lqlms.filtering import Filter, Result
from lqlms.jobs import report
from lqlms.jobs.kinds import IDENTIFY
from lqlms.jobs.measures import Outline, filter_frames
from lqlms.jobs.pair import BLOCK
from lqlms.jobs.problem import no_progress
from lqlms.jobs.tuning import Setup, in_precision
from lqlms.parameters import Progress
from lqlms.rules import DeltaRule, Rule
from lqlms.rules.delta import ELEMENTS
from lqlms.theory.tuning import step_of
from lqlms.theory.wiener import Correlations
from lqlms.trace import Trace

MAX_WIENER_TAPS = 4096
_KEPT_SAMPLES = 2**20  # a longer result is replayed when it is wanted
_BLOCK_OPERATIONS = 2**28  # sets how often a costly rule reports its progress


class Fixed(NamedTuple):
    """Weights that do not adapt, and the job's measure for them."""

    weights: np.ndarray
    measure_db: float


def measure_fixed(
    setup: Setup, weights: np.ndarray, progress: Progress, element: Callable = np.asarray
) -> Fixed:
    pair, taps, half = setup.pair, setup.taps, len(setup.pair) // 2
    meter = setup.problem.meter(len(pair) - half, setup.problem.d_level.mean - pair.d_offset)
    line, hop = pair.past(half, taps), (1 << max(9, (4 * taps).bit_length())) - taps + 1
    for start, x, d in pair.blocks(half):
        progress(start - half, len(pair) - half)
        line = np.concatenate([line[len(line) - taps + 1 :], x])
        meter.add(d, d - element(filter_frames(line, weights, hop)))
    return Fixed(weights, meter.measure_db)


def best_fixed(setup: Setup, progress: Progress) -> Fixed | None:
    """The Wiener filter of the second half, if that has enough samples to tell one."""
    pair, half = setup.pair, len(setup.pair) // 2
    if setup.taps > min(MAX_WIENER_TAPS, half // 2):
        return None
    sums = Correlations(setup.taps, pair.past(half, setup.taps))
    for start, x, d in pair.blocks(half):
        progress(start - half, len(pair) - half)
        sums.add(x, d)
    return measure_fixed(setup, sums.solve()[0], progress)


class Fit:
    """What `fit` returns. Figures are in dB over the second half, and None if the rule diverged."""

    def __init__(self, setup: Setup, rule: Rule, progress: Progress = no_progress) -> None:
        problem, pair = setup.problem, setup.pair
        self.setup, self.rule, self.job, self.rate = setup, rule, problem.job, problem.rate
        self.samples, self.taps = len(pair), setup.taps
        self.delay = pair.delay  #: The lag of the first weight, in samples.
        self.notes = [*problem.notes, *setup.notes, *setup.mean_notes]  #: What was decided on your behalf.
        self.warnings: list[str] = []  #: Why the result is poor, if it is.
        self.frozen: Fixed | None = None  #: The final weights, held fixed.
        self.wiener: Fixed | None = None  #: The best fixed filter of this length and delay.
        self.diagnosis = ""  #: The likely cause, if the rule diverged.
        self.outline = Outline(self.samples)
        half, mean = self.samples // 2, problem.d_level.mean - pair.d_offset
        self.meter, stream, kept = problem.meter(self.samples - half, mean), self._new_filter(), []
        for start, x, d, result in self._run(stream):
            progress(start, self.samples)
            error = result.error
            with np.errstate(all="ignore"):
                cleaned = self._clean(d, error)
                for name, samples in (
                    ("input", x + pair.x_offset),
                    ("desired", d if self.job is IDENTIFY else d + pair.d_offset),
                    ("cleaned", cleaned),
                ):
                    self.outline.add_shape(name, start, samples)
                self.outline.add_energy("desired", start, d - mean)
                self.outline.add_energy("error", start, error)
            self.diagnosis = self.diagnosis or result.diagnosis
            if not self.diagnosis:
                self.meter.add(d[max(0, half - start) :], error[max(0, half - start) :])
                kept += [cleaned] * (self.samples <= _KEPT_SAMPLES)
            elif self.samples > _KEPT_SAMPLES:  # a short signal is worth finishing, for its plots
                break
        self._kept = kept
        self.weights = stream.weights  #: The final ones, newest tap first.
        self.state = stream.state  #: What the rule learned besides, such as a bias.

    def element(self, net: np.ndarray) -> np.ndarray:
        """The filter's output for this weighted sum: the sum itself, except under the delta rule."""
        if not isinstance(self.rule, DeltaRule):
            return net
        centre, height, steepness = ELEMENTS[self.rule.activation]
        return centre + height * np.tanh(steepness * (net + self.state["bias_weight"]))

    def _new_filter(self) -> Filter:
        return Filter(self.rule, self.taps, warn=False)

    def _run(self, stream: Filter) -> Iterator[tuple[int, np.ndarray, np.ndarray, Result]]:
        """The filter works one block ahead on a thread of its own, while the others are read and used."""
        cost = self.rule.cost(self.taps)
        size = int(np.clip(_BLOCK_OPERATIONS // (cost.total if cost else self.taps), 16, BLOCK))
        with ThreadPoolExecutor(1) as thread:
            last = None
            for start, x, d in self.setup.pair.blocks(size=size):
                work = thread.submit(stream.process, in_precision(self.rule, x), d)
                if last:
                    yield *last[0], last[1].result()
                last = (start, x, d), work
            yield start, x, d, work.result()

    def _clean(self, d: np.ndarray, error: np.ndarray) -> np.ndarray:
        if self.job is IDENTIFY:
            return error
        return (d - error if self.job.keeps_output else error) + self.setup.pair.d_offset

    @property
    def diverged(self) -> bool:
        return bool(self.diagnosis)

    @property
    def mu(self) -> float | None:
        """The rule's step, whatever that rule calls it."""
        return step_of(self.rule)

    @property
    def reduction_db(self) -> float | None:
        """10·log10 of Σd²/Σe², with d's mean taken out."""
        return None if self.diverged else self.meter.reduction_db

    @property
    def measure_db(self) -> float | None:
        """The measure that suits the job, which `job.measure` names."""
        return None if self.diverged else self.meter.measure_db

    @property
    def frozen_db(self) -> float | None:
        return self.frozen.measure_db if self.frozen else None

    @property
    def wiener_db(self) -> float | None:
        return self.wiener.measure_db if self.wiener else None

    def _check_usable(self) -> None:
        if self.diverged:
            raise ValueError(f"There is no result to use. {self.diagnosis}")

    def cleaned_stream(self) -> Stream:
        """The cleaned signal a block at a time, for `write_signal`."""
        self._check_usable()
        blocks = self._kept or (self._clean(d, done.error) for *_, d, done in self._run(self._new_filter()))
        peak = max(self.outline.high["cleaned"].max(), -self.outline.low["cleaned"].min())
        return Stream("cleaned", blocks, self.samples, float(peak), self.setup.problem.is_complex, self.rate)

    def weights_stream(self) -> Stream:
        self._check_usable()
        peak = float(np.abs(self.weights).max())
        return Stream("weight", [self.weights], self.taps, peak, self.setup.problem.is_complex, self.rate)

    @functools.cached_property
    def cleaned(self) -> np.ndarray:
        """The filter's output for predict and enhance. For the others, the desired signal less that."""
        return np.concatenate(list(self.cleaned_stream().blocks))

    def trace(self, samples: int | None = None) -> Trace:
        """A replay of the first `samples`, or of all, for the update plot."""
        _, x, d = next(self.setup.pair.blocks(size=samples or self.samples))
        return Trace(self.rule, in_precision(self.rule, x), d, self.taps)

    def as_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        return report.as_dict(self)

    def __repr__(self) -> str:
        return report.summary(self)
