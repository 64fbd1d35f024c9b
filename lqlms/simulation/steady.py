"""One trial that goes on for as long as is needed to see where it ends."""

import math
from collections.abc import Iterator

import numpy as np

from lqlms.cache import shared
from lqlms.filtering import Filter
from lqlms.parameters import Progress
from lqlms.rules import Rule
from lqlms.signals import Recording, Signal, Sinusoid, gaussian
from lqlms.simulation.scenario import Scenario, convolve
from lqlms.systems import Given

LAP = 2**17
_SHORTEST_LAP = 2**12
_CHUNK_OPERATIONS = 2**28  # about 20 ms between chances to cancel
_NO_SYSTEM = Given([0.0])


def operations(rule: Rule, taps: int, overhead: int = 100) -> float:
    """Roughly what one sample takes, with book-keeping that lasts as long as `overhead` operations."""
    cost = rule.cost(taps)
    return overhead + (cost.total if cost else 4 * taps)


@shared
def lap(signal: Signal) -> np.ndarray:
    """A stretch of the input that stands for all of it when played in a loop. No seed changes it."""
    if isinstance(signal, Recording):
        return np.tile(signal.samples, -(-_SHORTEST_LAP // len(signal.samples)))
    size = LAP
    if isinstance(signal, Sinusoid):  # as near to whole periods as can be, so that the loop has no seam
        sizes = np.arange(LAP, LAP + _SHORTEST_LAP)
        size = int(sizes[np.argmax(np.cos(2 * np.pi * sizes / signal.period))])
    return signal.generate(np.random.default_rng(0), np.arange(size), 0)


@shared
def _clean_lap(scenario: Scenario) -> np.ndarray:
    x, response = lap(scenario.signal), scenario.responses[1]
    return convolve(np.take(x, np.arange(1 - len(response), len(x)), mode="wrap")[None], response)[0]


@shared
def _noise(is_complex: bool) -> np.ndarray:
    """Its length is prime, so that each lap of the input meets it afresh."""
    return gaussian(np.random.default_rng(1), 127_031, is_complex)


def noise_only(signal: Signal, taps: int) -> Scenario:
    """Nothing to identify. That is all there is to the steady state of a linear rule on a steady input."""
    return Scenario(signal, _NO_SYSTEM, taps, 1, "zero", 0)


class LongTrial:
    """A filter on the scenario's input and final system, from its starting weights or from the true ones."""

    def __init__(
        self,
        scenario: Scenario,
        noise_variance: float,
        rule: Rule,
        from_truth: bool,
        progress: Progress | None,
    ) -> None:
        taps, self._x = scenario.taps, lap(scenario.signal)
        self._truth, self._deviation = scenario.responses[1, :taps], math.sqrt(noise_variance)
        self._clean = _clean_lap(scenario) if scenario.responses.any() else None
        self._noise, self._progress = _noise(scenario.is_complex), progress
        self._chunk = max(16, int(_CHUNK_OPERATIONS // operations(rule, taps)))
        start = self._truth if from_truth else scenario.starting_weights(range(1))[0]
        past = np.take(self._x, np.arange(1 - taps - rule.lookback, 0), mode="wrap")
        self._filter = Filter(rule, weights=start, past=past, warn=False)

    @property
    def weight_error(self) -> float:
        miss = self._filter.weights - self._truth
        return float(np.vdot(miss, miss).real)

    def frames(self, count: int, length: int) -> Iterator[float]:
        """Carry on for `count` frames of `length` samples, and give each one's mean excess error."""
        goal = self._filter.samples + count * length
        for _ in range(count):
            total, stop = 0.0, self._filter.samples + length
            while (done := self._filter.samples) < stop:
                if self._progress:
                    self._progress(done, goal)
                at, noise_at = done % len(self._x), done % len(self._noise)
                size = min(stop - done, self._chunk, len(self._x) - at, len(self._noise) - noise_at)
                clean = 0.0 if self._clean is None else self._clean[at : at + size]
                d = clean + self._deviation * self._noise[noise_at : noise_at + size]
                excess = self._filter.process(self._x[at : at + size], d).output - clean
                with np.errstate(over="ignore", invalid="ignore"):
                    total += float(np.einsum("i,i", excess, excess.conj()).real)
            yield total / length if total < math.inf else math.inf

    @property
    def diverged(self) -> bool:
        return self._filter.diverged
