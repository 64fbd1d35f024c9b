"""Which rules have the form W ← W + μ·e·F(X), and samples of their F, taken from the engine."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lqlms.engine import Kernel, inline
from lqlms.engine.checking import may_use
from lqlms.filtering import Filter
from lqlms.parameters import Count, Part
from lqlms.rules import LMS, Rule

_CHUNK_NUMBERS = 2**18


@functools.lru_cache(maxsize=256)
def linear_form(rule: Rule) -> Rule | None:
    """The rule at μ = 1 if its update is μ·e times a function of the input alone, else None.

    It goes by the hooks and not by the class, so it holds for subclasses and for users' own rules.
    """
    if "mu" not in rule.settings or rule.step_name != "mu":
        return None
    unit = rule.replace(mu=1.0)
    kernel, plain = unit.kernel(), LMS.gain.__code__
    if kernel.step or kernel.leak or not kernel.gain:
        return None
    code = kernel.gain.__code__
    is_proportional = (code.co_code, code.co_names) == (plain.co_code, plain.co_names)
    hidden = {"mu", "peak_desired", "recent_error_power", "damping", *unit.initial_state(1)}
    return (
        unit
        if is_proportional and "mu" not in unit.initial_state(1) and not may_use(kernel.direction, hidden)
        else None
    )


@inline
def _place(block: Any, stride: int) -> Any:
    """Which of a block's samples is taken. It is irregular, so as not to lock on to a periodic input."""
    return block * stride + (block * 2654435761 >> 16) % stride


def _pulse(self: Any, e: Any) -> float:
    self._rise_level = np.inf  # the guard must not clear these weights: they are the measurement
    return 1.0 if self.sample == _place(self.sample // self.stride, self.stride) else 0.0


class _Probe(Rule):
    """Adds another rule's F to its weights once in every `stride` samples, whatever the error."""

    rule = Part(LMS(), Rule)
    stride = Count(1)

    def kernel(self) -> Kernel:
        return self.rule.kernel()._replace(gain=_pulse)

    def fields(self, taps: int) -> dict[str, Any]:
        return self.rule.fields(taps) | {"stride": self.stride}


def sample_directions(
    rule: Rule, x: np.ndarray, taps: int, stride: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of delay lines X and their F(X), guard included, as rows: one from every `stride` of `x`."""
    lines, ahead = sliding_window_view(x, taps)[:, ::-1], x[taps - 1 :]
    stream = Filter(_Probe(rule=rule, stride=stride), taps, past=x[: taps - 1], history=stride, warn=False)
    count, rows = len(ahead) // stride, max(256, _CHUNK_NUMBERS // taps)
    for first in range(0, count, rows):
        blocks = np.arange(first, min(first + rows, count))
        stretch = ahead[first * stride : (blocks[-1] + 1) * stride]
        result = stream.process(stretch, stretch)
        assert result.history is not None
        yield lines[_place(blocks, stride)], np.diff(result.history, axis=0, append=[result.weights])
