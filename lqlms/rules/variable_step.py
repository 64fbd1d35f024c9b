"""NLMS with a step that the error controls."""

import math
from typing import Any

import numpy as np

from lqlms.engine import abs2, add_conjugate, dot
from lqlms.engine.windows import sliding_correlation
from lqlms.parameters import Real
from lqlms.rules.base import Rule, regularization, step_size
from lqlms.rules.cost import Operations

RELATIVE_RHO = 0.01  # in units of (the delay line's power)² / (the error's power)
LARGEST_EPSILON = 3.0  # with that ρ, in units of the usual ‖X‖²: a larger ε would be slow to come back
RELATIVE_BOUND = 1.0  # in units of the recent error's RMS


class GNGD(Rule):
    """Generalized normalized gradient descent (Mandic, 2004): NLMS whose ε itself descends the error.

    W ← W + μ·e·conj(X)/(‖X‖² + ε), after ε ← ε − ρ·μ·e·e₋₁·XᵀX₋₁/(‖X₋₁‖² + ε)². Here ε stops at 0, so
    the step never exceeds that of NLMS.
    """

    title = "Variable step (GNGD)"
    equation = r"W \leftarrow W + \mu\, e\, \dfrac{X}{\|X\|^2 + \varepsilon},\quad \varepsilon \text{ adapts}"
    lookback = 1

    mu = step_size()
    rho = Real(
        None, bounds=(0, None), softbounds=(1e-3, 100), log=True, label="ρ",
        doc="How fast ε adapts, in the unit of x⁴/d². Left out, it follows the signals' levels.",
    )  # fmt: skip
    epsilon = Real(0.0, bounds=(0, None), softbounds=(0, 10), label="Starting ε", doc="In the unit of x².")
    regularization = regularization()

    def initial_state(self, taps: int) -> dict[str, Any]:
        settings = {"_rho": self.rho or 0.0, "_automatic": self.rho is None}
        return {"current_epsilon": float(self.epsilon), "_last_power": 0.0, **settings}

    def make_memory(self, taps: int, dtype: np.dtype) -> Any:
        """The correlation's table, and the last error."""
        return np.zeros(taps + 1, np.promote_types(dtype, float)), np.zeros(1, np.promote_types(dtype, float))

    def step(self: Any, w: Any, x: Any, d: Any, memory: Any) -> Any:
        table, last_error = memory
        correlation = sliding_correlation(self, table, x, 1)
        y = dot(w, x)
        e = (d - y) * 1.0
        if self._last_power > self._silent_power:
            inverse = 1.0 / (self._last_power + self.current_epsilon)
            slope = (np.conj(e) * last_error[0] * (correlation * inverse)).real
            rate = self._rho * inverse
            if self._automatic:
                error_power = max(self.recent_error_power, abs2(e), abs2(last_error[0]), self._silent_power)
                slope, rate = (
                    slope / error_power,
                    RELATIVE_RHO * self._last_power * (self._last_power * inverse),
                )
            self.current_epsilon = max(0.0, self.current_epsilon - self.mu * rate * slope)
            if self._automatic:
                usual = self._input_energy * self.taps / self._seen
                self.current_epsilon = min(self.current_epsilon, LARGEST_EPSILON * usual)
        last_error[0], self._last_power = e, self.power
        if self.power > self._silent_power:
            add_conjugate(w, e * (self.mu * self.damping / (self.power + self.current_epsilon)), x)
        return y

    def default_step(self, taps: int, power: float | None) -> float:
        return 0.7

    def update_cost(self, taps: int) -> Operations:
        return Operations(multiplies=taps + 7, divides=2, adds=taps + 8, compares=1)


class SetMembership(Rule):
    """Set-membership NLMS (Gollamudi et al., 1998): the least change that brings |e| within a bound.

    Errors inside the bound cause no update. √5 times the noise's RMS is the usual choice.
    """

    title = "Set-membership NLMS"
    equation = r"W \leftarrow W + \max\!\left(0,\, 1 - \dfrac{\gamma}{|e|}\right) e\, \dfrac{X}{\|X\|^2}"
    normalized = True
    step_name = "bound"

    bound = Real(
        None, bounds=(0, None), softbounds=(1e-3, 10), log=True, label="Error bound γ",
        doc="Smaller errors cause no update. In the unit of d. Left out, it is the recent error's RMS.",
    )  # fmt: skip
    regularization = regularization()

    def gain(self, e: Any) -> Any:
        return np.sign(e) * max(0.0, abs(e) - self.bound)

    def automatic_gain(self: Any, e: Any) -> Any:
        return np.sign(e) * max(0.0, abs(e) - RELATIVE_BOUND * math.sqrt(self.recent_error_power))

    def typical_step(self, taps: int, power: float, noise_variance: float) -> float:
        return math.sqrt(noise_variance)

    def explain_divergence(self, taps: int, power: float) -> str:
        return "Noise on a nearly silent delay line makes a huge step: raise the bound or the regularization."

    def update_cost(self, taps: int) -> Operations:
        """For a sample that causes an update. After convergence most do not."""
        return Operations(multiplies=taps + 1, divides=1, adds=taps + 4, compares=2)
