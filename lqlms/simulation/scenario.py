"""The data of an experiment's trials. A trial's numbers depend on the seed and its own index alone."""

from typing import NamedTuple

import numpy as np

from lqlms.cache import shared
from lqlms.signals import Signal, gaussian
from lqlms.systems import System

INPUT, NOISE, OFFSET, SYSTEM = range(4)
_LEAD = (
    1024  # the input starts a multiple of this before sample 0, so that it stays put as the length changes
)


def _generator(seed: int, stream: int, trial: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, stream, trial]))


class Scenario(NamedTuple):
    """Everything about an experiment's data but the noise level. Arrays of trials are trials × samples."""

    signal: Signal
    system: System
    taps: int
    iterations: int
    start: str
    seed: int

    @property
    def responses(self) -> np.ndarray:
        """The system before and after its change, as two rows at least as long as the filter."""
        return _responses(self.system, self.taps, self.seed)

    @property
    def change(self) -> int:
        """The first iteration of the changed system, or `iterations` if it never changes."""
        return round((self.system.change_at or 1) * self.iterations)

    @property
    def is_complex(self) -> bool:
        return self.signal.is_complex or self.responses.dtype.kind == "c"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(complex if self.is_complex else float)

    def true_weights(self, iterations: np.ndarray) -> np.ndarray:
        """The system's first `taps` coefficients at each of these iterations."""
        changed = (iterations >= self.change) & (self.system.change_at is not None)
        return self.responses[changed.astype(int), : self.taps]

    def inputs(self, trials: range, past: int) -> np.ndarray:
        """The input from `past` samples before the first iteration."""
        lead = -(-max(past, self.responses.shape[1]) // _LEAD) * _LEAD
        return _inputs(self.signal, self.seed, trials, lead, self.iterations)[:, lead - past :]

    def clean_outputs(self, trials: range) -> np.ndarray:
        return _clean_outputs(self, trials)

    def unit_noise(self, trials: range) -> np.ndarray:
        return _unit_noise(self.seed, trials, self.iterations, self.is_complex)

    def starting_weights(self, trials: range) -> np.ndarray:
        if self.start == "zero":
            return np.zeros((len(trials), self.taps), self.responses.dtype)
        return self.responses[0, : self.taps] + _offsets(self.seed, trials, self.taps)

    def tie_seed(self, trial: int) -> int:
        return (self.seed * 2**32 + trial) % 2**63


@shared
def _responses(system: System, taps: int, seed: int) -> np.ndarray:
    rng = _generator(seed, SYSTEM)
    before = system.response(rng, taps)
    after = before if system.change_at is None else system.changed(rng, before)
    size = max(taps, len(before), len(after))
    return np.array([np.pad(response, (0, size - len(response))) for response in (before, after)])


@shared
def _inputs(signal: Signal, seed: int, trials: range, lead: int, iterations: int) -> np.ndarray:
    times = np.arange(-lead, iterations)
    return np.array([signal.generate(_generator(seed, INPUT, trial), times, trial) for trial in trials])


@shared
def _unit_noise(seed: int, trials: range, iterations: int, is_complex: bool) -> np.ndarray:
    return np.array([gaussian(_generator(seed, NOISE, trial), iterations, is_complex) for trial in trials])


@shared
def _offsets(seed: int, trials: range, taps: int) -> np.ndarray:
    return np.array([_generator(seed, OFFSET, trial).uniform(-1, 1, taps) for trial in trials])


def convolve(inputs: np.ndarray, response: np.ndarray) -> np.ndarray:
    if len(response) <= 10:
        return np.array([np.convolve(row, response, "valid") for row in inputs])
    from scipy.signal import oaconvolve  # takes half a second to import

    return oaconvolve(inputs, response[None], "valid", axes=1)


@shared
def _clean_outputs(scenario: Scenario, trials: range) -> np.ndarray:
    (before, after), change = scenario.responses, scenario.change
    inputs = scenario.inputs(trials, len(before) - 1)
    clean = convolve(inputs, before)
    if change < scenario.iterations:
        clean[:, change:] = convolve(inputs[:, change:], after)
    return clean
