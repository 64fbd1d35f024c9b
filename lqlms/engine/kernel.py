"""What the engine needs to know of a rule."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

Hook = Callable[..., Any]


class Normalization(IntEnum):
    """How the update W ← leak·W + gain·H is scaled."""

    NONE = 0
    WINDOW = 1  # divided by HᵀX
    SCALE_FREE = 2  # the same, for a power of |x|: the engine rescales x to keep the power in range
    LARGEST = 3  # H is one tap, that of the largest |x|, and is divided by that x


class Kernel(NamedTuple):
    """A rule's compiled part: either `gain`, with an optional `direction` and `leak`, or `step`.

    `lqlms.Rule` documents the hooks.
    """

    gain: Hook | None = None
    direction: Hook | None = None
    leak: Hook | None = None
    step: Hook | None = None
    normalization: Normalization = Normalization.NONE
    uses_levels: bool = True  # False spares the upkeep of `power` and the like where `self` is handed on

    @property
    def hooks(self) -> list[Hook]:
        return [hook for hook in (self.gain, self.direction, self.leak, self.step) if hook]
