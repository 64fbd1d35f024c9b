"""A rule at chosen word lengths."""

import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np
import param

from lqlms.engine import Kernel
from lqlms.fixed_point import arithmetic
from lqlms.parameters import Count, Part, Real, check_number
from lqlms.rules import LMS, LqLMS, Rule
from lqlms.rules.cost import Operations
from lqlms.rules.lms import SAFE_SHARE

MAX_TAPS = 2**16  # with the bounds on weight_range, this keeps the output's sum exact


class Word(NamedTuple):
    """A two's-complement format. The integer n stands for n·2^−fraction_bits."""

    bits: int
    fraction_bits: int

    @classmethod
    def spanning(cls, bits: int, size: float) -> Self:
        """The format whose range is ±`size`, rounded up to a power of two."""
        return cls(bits, bits - 1 - math.ceil(math.log2(size)))

    @property
    def place(self) -> float:
        """The value of the last bit."""
        return 2.0**-self.fraction_bits

    @property
    def limit(self) -> float:
        """Values run from −limit to one place below +limit."""
        return 2.0 ** (self.bits - 1) * self.place

    def saturate(self, integers: np.ndarray) -> np.ndarray:
        return np.clip(integers, -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1).astype(np.int64)


class FixedPoint(Rule):
    """The Lq family or LMS as integer hardware would run it, with saturation.

    Signals and weights go in and come out in their usual units. `Filter.state` counts the saturations,
    and a filter that keeps saturating is reported as diverged. `port_vectors` gives the integers.
    """

    title = "Fixed point"
    accepts_complex = False

    rule = Part(LqLMS(), Rule, doc="The rule to run: LqLMS or LMS.")
    data_bits = Count(16, bounds=(2, 32), doc="The word length of the input, desired, output and error.")
    weight_bits = Count(16, bounds=(2, 32), doc="The word length of the weights.")
    data_range = Real(
        8.0, bounds=(2**-64, 2**64), softbounds=(2**-4, 2**15), log=True,
        doc="Data saturate at ± this, rounded up to a power of two. 1 is Q15 or Q31; 32768 suits int16.",
    )  # fmt: skip
    weight_range = Real(
        4.0, bounds=(2**-5, 2**6), log=True, doc="Weights saturate at ± this, rounded up to a power of two."
    )
    rounding = param.Selector(
        default="nearest", objects={"Round": "nearest", "Truncate": "floor"},
        doc="'nearest' adds half a place before dropping the low bits; 'floor' only drops them.",
    )  # fmt: skip

    def __init__(self, rule: Rule = rule.default, **settings: Any) -> None:
        if not self.supports(rule):
            raise ValueError(f"rule must be an LqLMS or an LMS to run in fixed point; got {rule!r:.60}")
        super().__init__(rule=rule, **settings)

    @staticmethod
    def supports(rule: Any) -> bool:
        return type(rule) in (LqLMS, LMS)  # a subclass's own hooks would be ignored

    @property
    def data_word(self) -> Word:
        return Word.spanning(self.data_bits, self.data_range)

    @property
    def weight_word(self) -> Word:
        return Word.spanning(self.weight_bits, self.weight_range)

    @property
    def half(self) -> float:
        """What is added before the low bits are dropped, in last places."""
        return 0.5 if self.rounding == "nearest" else 0.0

    @property
    def step_size(self) -> float:
        """μ, cut to 16 significant bits."""
        return float(arithmetic.leading(SAFE_SHARE if self.rule.mu is None else self.rule.mu))

    def quiet_level(self, taps: int) -> float:
        """The guard damps the step once Σ|x| is below this many times the usual |x|. 0 turns it off."""
        return float(arithmetic.leading(taps * math.sqrt(self.rule.settings.get("regularization", 0))))

    @functools.cached_property
    def table(self) -> np.ndarray:
        """The directions' magnitudes. Empty for LMS and for q = 1, 2 and ∞, which need no table."""
        return _power_table(self.rule.q) if self._form == arithmetic.TABLE else np.empty(0)

    @functools.cached_property
    def _form(self) -> int:
        if isinstance(self.rule, LMS):
            return arithmetic.PEAK_POWER if self.rule.mu is None else arithmetic.PLAIN
        special = {1: arithmetic.SIGN, 2: arithmetic.POWER, math.inf: arithmetic.LARGEST}
        return special.get(self.rule.q, arithmetic.TABLE)

    def kernel(self) -> Kernel:
        return Kernel(step=arithmetic.step_hook(self._form), uses_levels=False)

    def resolved(self, taps: int, power: float | None = None) -> Self:
        check_number("taps", taps, (1, MAX_TAPS), whole=True)
        rule = self.rule.resolved(taps, power)
        return self if rule is self.rule else _around(self, rule)

    def initial_state(self, taps: int) -> dict[str, Any]:
        return {f"saturated_{name}": 0 for name in arithmetic.SATURATIONS}

    def fields(self, taps: int) -> dict[str, Any]:
        data, weight = self.data_word, self.weight_word
        # The quick sum is exact if it fits a double. If not, its depth and its terms bound its error.
        is_exact = data.bits + weight.bits + max(0, 1 - weight.fraction_bits) + taps.bit_length() <= 54
        constants = {
            "half": self.half,
            "step_size": self.step_size,
            "quiet": self.quiet_level(taps),
            "data_limit": data.limit / data.place,
            "data_top": data.limit / data.place - 1,
            "data_place": data.place,
            "data_scale": 1 / data.place,
            "weight_limit": weight.limit,
            "weight_top": weight.limit - weight.place,
            "weight_place": weight.place,
            "gain_scale": 1 / weight.place,
            "plain_gain": self.step_size * (data.place**2 / weight.place),
            "rounding_share": 0.0 if is_exact else (taps / 8 + 8) * taps * weight.limit * 2**-52,
        }
        return constants | arithmetic.REGISTERS | self.initial_state(taps)

    def make_memory(self, taps: int, dtype: np.dtype) -> tuple[np.ndarray, ...]:
        padded = taps + arithmetic.SLACK
        lines, directions = np.zeros(arithmetic.AHEAD + padded), np.zeros(arithmetic.AHEAD + padded)
        return np.zeros(padded), np.zeros(taps), lines, directions, self.table.copy()

    def carried_memory(self, old: Any, new: Any) -> Any:
        """A pickle from 0.1.0 has shorter lines. It has no `position` either, so they are laid anew."""
        return tuple(
            kept if kept.shape == fresh.shape else fresh for kept, fresh in zip(old, new, strict=True)
        )

    def update_cost(self, taps: int) -> Operations | None:
        return self.rule.update_cost(taps)

    def explain_divergence(self, taps: int, power: float) -> str:
        return (
            f"Data saturate at ±{self.data_word.limit:g} and weights at ±{self.weight_word.limit:g}, and the "
            f"input's RMS is {power**0.5:.3g}. If the signals or the system need more, raise data_range or "
            "weight_range. Otherwise the step is too large for this input or the words too short."
        )

    @property
    def equation(self) -> str:  # type: ignore[override]
        return self.rule.equation

    @property
    def label(self) -> str:
        return f"{self.rule.label}, {self.data_bits}-bit data, {self.weight_bits}-bit weights"


@functools.lru_cache(maxsize=256)
def _around(words: Any, rule: Rule) -> Any:
    """Making a rule takes longer than filtering 5,000 samples."""
    return words.replace(rule=rule)


@functools.lru_cache(maxsize=16)
def _power_table(q: float) -> np.ndarray:
    table = np.floor(arithmetic.TABLE_ONE * np.linspace(0, 1, arithmetic.TABLE_STEPS + 1) ** (q - 1) + 0.5)
    table.flags.writeable = False
    return table
