"""An input and a desired signal as the filter sees them, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lqlms.files.channel import Channel
from lqlms.parameters import Progress

BLOCK = 2**16


class Level(NamedTuple):
    """What one pass over a signal shows."""

    mean: complex
    variance: float
    activity: np.ndarray  #: Each block's energy about its own mean.


def survey(channels: list[Channel], progress: Progress) -> list[Level]:
    """It reads every sample, so a bad one is found before the work starts."""
    length = channels[0].length
    starts = np.arange(0, length, BLOCK)
    means, energies = np.zeros((len(channels), len(starts)), complex), np.zeros((len(channels), len(starts)))
    varies, firsts = [False] * len(channels), [channel.read(0, 1) for channel in channels]
    for column, start in enumerate(starts.tolist()):
        progress(start, length)
        for row, channel in enumerate(channels):
            block = channel.read(start, start + BLOCK)
            varies[row] = varies[row] or bool((block != firsts[row]).any())
            block = block.astype(np.result_type(block, float))
            means[row, column] = mean = block.mean()
            block -= mean
            energies[row, column] = np.vdot(block, block).real
    shares, levels = np.diff(starts, append=length) / length, []
    for channel, own_means, energy, has_varied in zip(channels, means, energies, varies, strict=True):
        mean = complex(own_means @ shares)
        variance = float(energy.sum() / length + np.abs(own_means - mean) ** 2 @ shares)
        if not (has_varied and variance):
            raise ValueError(f"{channel.label} is silent or constant, so there is nothing to learn from it")
        levels.append(Level(mean if mean.imag else mean.real, variance, energy))
    return levels


@dataclass(frozen=True)
class Pair:
    x: Channel
    d: Channel
    delay: int = 0  #: How many samples late the input reaches the filter.
    x_offset: complex = 0  #: What is subtracted from every sample.
    d_offset: complex = 0

    def __len__(self) -> int:
        return self.d.length

    def input(self, start: int, stop: int) -> np.ndarray:
        """Silence where the signal has no samples."""
        first, last = (min(max(k - self.delay, 0), len(self)) for k in (start, stop))
        samples = self.x.read(first, last) - self.x_offset
        if len(samples) == stop - start:
            return samples
        before = min(max(self.delay - start, 0), stop - start)
        return np.pad(samples, (before, stop - start - before - len(samples)))

    def past(self, start: int, taps: int) -> np.ndarray:
        """What the delay line holds from before `start`."""
        return self.input(start - taps + 1, start)

    def blocks(self, start: int = 0, size: int = BLOCK) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each block's start, input and desired signal."""
        for first in range(start, len(self), size):
            stop = min(first + size, len(self))
            yield first, self.input(first, stop), self.d.read(first, stop) - self.d_offset


def shifted(samples: np.ndarray, delay: int) -> np.ndarray:
    channel = Channel.of("x", samples)
    return Pair(channel, channel, delay).input(0, len(samples))
