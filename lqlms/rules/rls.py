"""Recursive least squares."""

from typing import Any

import numpy as np

from lqlms.engine import abs2, dot
from lqlms.engine.simd import VECTOR_BYTES, add, empty_sum, load, multiply_add, splat, store, total, width
from lqlms.engine.windows import at
from lqlms.parameters import Real
from lqlms.rules.base import Rule, regularization
from lqlms.rules.cost import Operations

MAX_TAPS = 4096
# The least that is assumed known about each weight, in samples of the input's recent power.
_AUTOMATIC_DELTA, _LEAST_DELTA = 0.1, 1e-6
_OPENING_DELTA = 1 / 32  # per tap: with less, noise throws a long filter about until the taps are determined


class RLS(Rule):
    """The weights that minimise Σ λ^age·|e|², updated at each sample.

    The inverse correlation matrix is kept as P = U·D·Uᴴ (Bierman), so it stays positive definite. D has a
    ceiling, so that P cannot grow without bound in the directions that silence or a tone leaves unexcited.
    The guard slows the forgetting in a pause.
    """

    title = "RLS"
    equation = r"W \leftarrow W + e\, R^{-1} X,\quad R \leftarrow \lambda R + X X^\mathsf{T}"
    step_name = "forgetting"

    forgetting = Real(
        None,
        bounds=(0, 1),
        inclusive_bounds=(False, True),
        softbounds=(0.8, 1),
        log=True,
        label="Forgetting λ",
        doc="The memory is about 1/(1 − λ) samples. Left out, that is 20 filter lengths and at least 1000.",
    )
    delta = Real(
        None, bounds=(0, None), inclusive_bounds=(False, True), softbounds=(1e-4, 100), log=True, label="δ",
        doc="P starts as I/δ. In the unit of x². Left out, it follows the input's power and the length.",
    )  # fmt: skip
    regularization = regularization()

    def initial_state(self, taps: int) -> dict[str, Any]:
        least = _AUTOMATIC_DELTA if self.delta is None else _LEAST_DELTA
        opening = max(least, _OPENING_DELTA * taps) if self.delta is None else least
        return {
            "_least_delta": least,
            "_opening_delta": opening,
            "_updates": 0,
            "_energy": 0.0,
            "_weight": 0.0,
        }

    def make_memory(self, taps: int, dtype: np.dtype) -> Any:
        """U's columns end to end, each padded with zeros to whole vectors; D; the delay line; the gains."""
        if taps > MAX_TAPS:
            raise ValueError(
                f"taps must be at most {MAX_TAPS} for RLS, whose work grows as its square; got {taps}"
            )
        wide = np.promote_types(dtype, float)
        lanes = VECTOR_BYTES // 8
        lengths = (np.arange(taps) // lanes + 1) * lanes
        columns = np.zeros(lengths.sum(), wide)
        columns[np.cumsum(lengths) - lengths + np.arange(taps)] = 1
        diagonal = np.full(taps, 1 / self.delta if self.delta else np.inf)
        return columns, diagonal, np.zeros(lengths[-1], wide), np.zeros(lengths[-1], wide)

    def step(self: Any, w: Any, x: Any, d: Any, memory: Any) -> Any:
        columns, diagonal, line, gains = memory
        taps, lanes, y = len(w), VECTOR_BYTES // 8, dot(w, x)
        if self.power <= self._silent_power:
            return y
        forgetting = 1 - (1 - self.forgetting) * self.damping if self.damping < 1 else self.forgetting
        self._energy = forgetting * self._energy + self.power / min(self._seen, taps)
        self._weight = forgetting * self._weight + 1
        self._updates += 1
        delta = self._opening_delta if self._updates <= taps else self._least_delta
        ceiling = self._weight / (delta * self._energy)
        for i in range(taps):
            line[at(i)], gains[at(i)] = x[at(i)], 0
        step, growth = width(line), 1 / forgetting
        start, alpha, inverse_alpha = 0, forgetting, growth
        for j in range(taps):
            length, sums, odd_sums = (j // lanes + 1) * lanes, empty_sum(line), empty_sum(line)
            for i in range(0, length, step):
                sums, odd_sums = odd_sums, multiply_add(load(columns, start + i), load(line, i), sums)
            projection, variance = total(add(sums, odd_sums)), min(diagonal[at(j)], ceiling)
            to_column, to_gains = (
                splat(line, -projection * inverse_alpha),
                splat(line, variance * np.conj(projection)),
            )
            for i in range(0, length, step):
                column, gain = load(columns, start + i), load(gains, i)
                store(columns, start + i, multiply_add(to_column, gain, column))
                store(gains, i, multiply_add(to_gains, column, gain))
            last_alpha, alpha = alpha, alpha + variance * abs2(projection)
            inverse_alpha = 1 / alpha
            diagonal[at(j)] = variance * (last_alpha * inverse_alpha * growth)
            start += length
        for i in range(taps):
            w[at(i)] += gains[at(i)] * ((d - y) * inverse_alpha)
        return y

    def default_step(self, taps: int, power: float | None) -> float:
        return round(1 - 1 / max(1000, 20 * taps), 6)

    def explain_divergence(self, taps: int, power: float) -> str:
        return f"The memory is too short for {taps} taps: keep forgetting above {1 - 1 / (3 * taps):.6g}."

    def update_cost(self, taps: int) -> Operations:
        triangles = 3 * taps * (taps - 1) // 2
        return Operations(triangles + 7 * taps + 1, taps, triangles + 2 * taps + 1, taps)
