"""LMS, and its variants with a leak and with a cubed error."""

from typing import Any

from lqlms.engine import abs2
from lqlms.parameters import Real
from lqlms.rules.base import Rule, step_size
from lqlms.rules.cost import Operations

SAFE_SHARE = 0.25  # of 1/tr(R), which is half of the mean-square limit on white input


class LMS(Rule):
    """W ← W + μ·e·conj(X) (Widrow and Hoff, 1960).

    The stable range of μ depends on the input's power. With `mu` left out on a signal that is not known
    in advance, the step follows the highest power that the delay line has held so far.
    """

    title = "LMS"
    equation = r"W \leftarrow W + \mu\, e\, X"

    mu = step_size(largest=1)

    def gain(self, e: Any) -> Any:
        return self.mu * e

    def automatic_gain(self: Any, e: Any) -> Any:
        return e * (SAFE_SHARE / self.peak_power if self.peak_power > self._silent_power else 0.0)

    def update_cost(self, taps: int) -> Operations:
        return Operations(multiplies=taps + 1, adds=taps + 1)

    def default_step(self, taps: int, power: float | None) -> float | None:
        return SAFE_SHARE / ((taps + 2) * power) if power else None

    def explain_divergence(self, taps: int, power: float) -> str:
        return (
            f"The step is too large for this input: LMS needs μ below 2/(taps × input power) = "
            f"{2 / (taps * power):.3g}, and well below it where the input is loudest."
        )


class LeakyLMS(LMS):
    """W ← (1 − leakage)·W + μ·e·conj(X). Unexcited weights fade, at the cost of a bias."""

    title = "Leaky LMS"
    equation = r"W \leftarrow (1 - \text{leakage})\, W + \mu\, e\, X"

    leakage = Real(
        1e-5, bounds=(0, 1), softbounds=(1e-7, 0.1), log=True, doc="The share of each weight lost per sample."
    )

    def leak(self) -> float:
        return 1.0 - self.leakage

    def update_cost(self, taps: int) -> Operations:
        return super().update_cost(taps).plus(Operations(multiplies=taps))


class LMF(Rule):
    """Least mean fourth (Walach and Widrow, 1984): W ← W + μ·|e|²·e·conj(X).

    A large enough error makes any fixed μ diverge. Left out, μ follows the input's highest power and the
    recent error, and never overshoots.
    """

    title = "Least mean fourth"
    equation = r"W \leftarrow W + \mu\, e^3 X"

    mu = step_size(smallest=1e-5, largest=1)

    def gain(self, e: Any) -> Any:
        return self.mu * abs2(e) * e

    def automatic_gain(self: Any, e: Any) -> Any:
        large = max(abs2(e), 8 * self.recent_error_power, self._silent_power)
        return (
            e * (abs2(e) / large) * (0.5 / self.peak_power if self.peak_power > self._silent_power else 0.0)
        )

    def typical_step(self, taps: int, power: float, noise_variance: float) -> float:
        return 0.01 / (taps * power * (power + noise_variance))

    def explain_divergence(self, taps: int, power: float) -> str:
        return (
            f"This rule overshoots once μ·e² passes 2/(taps × input power) = {2 / (taps * power):.3g}, "
            "and does not recover: make the step smaller, or leave it out."
        )

    def update_cost(self, taps: int) -> Operations:
        return Operations(multiplies=taps + 3, adds=taps + 1)
