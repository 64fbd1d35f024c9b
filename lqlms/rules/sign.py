"""LMS with the error, the input or both reduced to their signs."""

import math
from typing import Any

import numpy as np

from lqlms.engine import abs2, inline, sgn
from lqlms.rules.base import Rule, step_size
from lqlms.rules.cost import Operations

SAFE_SHARE = 0.15  # of the error, removed by one update where the input is loudest


@inline
def _sized_sign(self: Any, e: Any) -> Any:
    """The error's sign, at the size that errors have had of late."""
    return np.sign(e) * math.sqrt(self.recent_error_power or abs2(e) / self.taps)


@inline
def _step_for_signs(self: Any) -> float:
    """Σ|x| is at most √(taps·Σ|x|²)."""
    return (
        SAFE_SHARE / math.sqrt(self.taps * self.peak_power) if self.peak_power > self._silent_power else 0.0
    )


class SignError(Rule):
    """W ← W + μ·(e/|e|)·conj(X). It minimises the mean |e|, so that outliers do little harm.

    μ has the unit of d/x². Left out, it follows the recent error and the input's highest power.
    """

    title = "Sign-error LMS"
    equation = r"W \leftarrow W + \mu \operatorname{sgn}(e)\, X"

    mu = step_size(smallest=1e-6, largest=0.1)

    def gain(self, e: Any) -> Any:
        return self.mu * np.sign(e)

    def automatic_gain(self: Any, e: Any) -> Any:
        return _sized_sign(self, e) * (
            SAFE_SHARE / self.peak_power if self.peak_power > self._silent_power else 0
        )

    def typical_step(self, taps: int, power: float, noise_variance: float) -> float:
        return SAFE_SHARE * math.sqrt(noise_variance) / (taps * power)

    def update_cost(self, taps: int) -> Operations:
        """μ·x is formed once, as each sample arrives."""
        return Operations(multiplies=1, adds=taps + 1, compares=1)


class SignData(Rule):
    """W ← W + μ·e·sgn(X): Nagumo–Noda without the normalization.

    μ has the unit of 1/x. Left out, it follows the input's highest power.
    """

    title = "Sign-data LMS"
    equation = r"W \leftarrow W + \mu\, e \operatorname{sgn}(X)"

    mu = step_size(smallest=1e-5, largest=1)

    def gain(self, e: Any) -> Any:
        return self.mu * e

    def automatic_gain(self, e: Any) -> Any:
        return e * _step_for_signs(self)

    def direction(self, x: Any) -> Any:
        return sgn(x)

    def default_step(self, taps: int, power: float | None) -> float | None:
        return SAFE_SHARE / 3 / ((taps + 2) * math.sqrt(power)) if power else None

    def update_cost(self, taps: int) -> Operations:
        return Operations(multiplies=1, adds=taps + 1, compares=1)


class SignSign(Rule):
    """W ← W + μ·(e/|e|)·sgn(X), with no multiply at all.

    μ has the unit of the weights. Left out, it follows the recent error and the input's highest power.
    """

    title = "Sign-sign LMS"
    equation = r"W \leftarrow W + \mu \operatorname{sgn}(e) \operatorname{sgn}(X)"

    mu = step_size(smallest=1e-6, largest=0.1)

    def gain(self, e: Any) -> Any:
        return self.mu * np.sign(e)

    def automatic_gain(self, e: Any) -> Any:
        return _sized_sign(self, e) * _step_for_signs(self)

    def direction(self, x: Any) -> Any:
        return sgn(x)

    def typical_step(self, taps: int, power: float, noise_variance: float) -> float:
        return SAFE_SHARE * math.sqrt(noise_variance / power) / taps

    def update_cost(self, taps: int) -> Operations:
        return Operations(adds=taps + 1, compares=2)
