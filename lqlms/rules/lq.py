"""Douglas's family of normalized LMS algorithms."""

import math
from typing import Any

import numpy as np

from lqlms.engine import Kernel, Normalization, sgn
from lqlms.parameters import Real
from lqlms.rules.base import Rule, regularization, step_size
from lqlms.rules.cost import ELEMENTARY_FUNCTION, Operations

NAMES = {1: "Nagumo–Noda", 2: "NLMS", math.inf: "single-coefficient"}
_Q_LIMIT = 1e12  # rounding in x/max|x| would show in higher powers, and the rule no longer changes


def _sign(self: Any, x: Any) -> Any:
    return sgn(x)


def _signed_power(self: Any, x: Any) -> Any:
    size = abs(x) ** (min(self.q, _Q_LIMIT) - 1.0)
    # The engine rescales x before it uses a size that was capped here.
    return sgn(x) * (min(size, 1 / self._negligible) if size > self._negligible else 0.0)


class LqLMS(Rule):
    """W ← W + μ·e·F_q(X), with F_q(X)ᵢ = |xᵢ|^(q−1)·sgn(xᵢ) / Σ|xₘ|^q.

    Of all changes that remove the share μ of the error, this is the smallest in the Lp norm, where
    1/p + 1/q = 1. The familiar range 0 < μ < 2 holds for q = 2 alone.

    S. C. Douglas, "A family of normalized LMS algorithms", IEEE Signal Processing Letters, March 1994.
    """

    title = "Lq family"

    q = Real(2.0, bounds=(1, math.inf), doc="1 is Nagumo–Noda, 2 is NLMS, ∞ updates one tap per sample.")
    mu = step_size()
    regularization = regularization()

    def gain(self, e: Any) -> Any:
        return self.mu * e

    def kernel(self) -> Kernel:
        special: dict[float, tuple[Any, Normalization]] = {
            1: (_sign, Normalization.WINDOW),
            2: (None, Normalization.WINDOW),
            math.inf: (None, Normalization.LARGEST),
        }
        direction, normalization = special.get(self.q, (_signed_power, Normalization.SCALE_FREE))
        return Kernel(gain=type(self).gain, direction=direction, normalization=normalization)

    @property
    def p(self) -> float:
        """The norm in which the step is smallest."""
        return math.inf if self.q == 1 else 1 / (1 - 1 / self.q)

    def update_cost(self, taps: int) -> Operations:
        """Norms and maxima slide with the delay line, so each sample adds a fixed amount to them."""
        if self.q == math.inf:
            return Operations(multiplies=1, divides=1, adds=2, compares=min(3, taps - 1))
        if self.q == 1:
            return Operations(multiplies=1, divides=1, adds=taps + 3, compares=1)
        nlms = Operations(multiplies=taps + 2, divides=1, adds=taps + 3)
        return nlms if self.q == 2 else nlms.plus(ELEMENTARY_FUNCTION).plus(Operations(compares=1))

    def default_step(self, taps: int, power: float | None) -> float:
        """Steps that hold on speech, whose limits lie far below those of white noise except at q = 2."""
        single_tap = min(0.1, 3 / (taps + 16))
        logs = np.log([single_tap, single_tap, 0.7, 0.1])
        return float(f"{np.exp(np.interp(1 / self.q, [0, 0.1, 0.5, 1], logs)):.3g}")

    def explain_divergence(self, taps: int, power: float) -> str:
        safe = self.default_step(taps, power)
        if self.q == 2 and self.mu >= 2:
            return f"The step is too large: NLMS needs μ below 2, and μ is {self.mu:.3g}."
        if self.q != 2 and self.mu > safe:
            return (
                f"The step μ = {self.mu:.3g} is probably too large. Away from q = 2 the limit is below 2 "
                f"and depends on the input and the length; try {safe:.3g}."
            )
        if self.regularization == 0:
            return "With regularization=0, a nearly silent delay line makes a huge step; leave the guard on."
        if self.q == 2:
            return "The input probably grew far louder while the desired signal did not."
        return "On some narrow-band inputs no small step is stable away from q = 2; move q toward 2."

    @property
    def equation(self) -> str:  # type: ignore[override]
        q, power = format_exponent(self.q), format_exponent(self.q - 1)
        if self.q == math.inf:
            return r"w_n \leftarrow w_n + \mu\,\dfrac{e}{x_n},\quad n = \arg\max_i |x_i|"
        fraction = {
            1: r"\dfrac{\operatorname{sgn}(x_i)}{\sum_m |x_m|}",
            2: r"\dfrac{x_i}{\sum_m x_m^2}",
        }.get(self.q, rf"\dfrac{{|x_i|^{{{power}}}\operatorname{{sgn}}(x_i)}}{{\sum_m |x_m|^{{{q}}}}}")
        return rf"w_i \leftarrow w_i + \mu\, e\,{fraction}"

    @property
    def label(self) -> str:
        name = f" ({NAMES[self.q]})" if self.q in NAMES else ""
        return f"q = {format_exponent(self.q)}{name}"


def short_label(label: str) -> str:
    """A rule's label without the name that it gives in brackets."""
    return label.partition(" (")[0]


def format_exponent(value: float) -> str:
    return "∞" if value == math.inf else f"{value:.4g}"
