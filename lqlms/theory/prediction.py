"""An experiment's learning curve and mean weights, from theory."""

import dataclasses
import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from lqlms.parameters import Progress, check_finite, check_samples
from lqlms.rules import Rule
from lqlms.simulation.scenario import Scenario
from lqlms.theory.convergence import convergence_time
from lqlms.theory.moments import Moments, iterate, moments_of, observe, why_no_theory
from lqlms.theory.stability import step_limit
from lqlms.theory.tail import Tail, tail_of
from lqlms.theory.trust import Fall, Trust, judge

_OFFSET_VARIANCE = 1 / 3  # of a uniform draw from (−1, 1)
_MOST_WEIGHTS = 2**20
_SEARCH_POINTS = 2048


class NoTheory(ValueError):
    """There is no prediction for this experiment. The message says why."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The outcome of `Experiment.predict`."""

    rule: Rule  #: The rule, with the default step filled in.
    scenario: Scenario
    excess_mse: np.ndarray  #: At each iteration, as in `Run`.
    floor: float  #: The steady-state excess MSE, however long it takes; ∞ if the step is not stable.
    stable: bool  #: Whether the step is below both the theory's limit and `step_limit`.
    trust: Trust  #: "good", "rough" or "poor".
    note: str  #: Why it is trusted that far.
    _moments: Moments
    _recursion: tuple[np.ndarray, np.ndarray, np.ndarray]  # transition, start and readout since any change

    @functools.cached_property
    def convergence_time(self) -> int | None:
        """Iterations, from the system's change if it has one, until the curve stays within twice `floor`.

        It may lie beyond the end of the run. None if there is no floor above zero to reach.
        """
        if not 0 < self.floor < math.inf:
            return None
        transition, start, readout = self._recursion
        for stride in (16**power for power in range(8)):
            curve = observe(np.linalg.matrix_power(transition, stride), start, readout, _SEARCH_POINTS)
            if (time := convergence_time(curve, self.floor)) is not None and time < 0.9 * _SEARCH_POINTS:
                return time * stride
        return None

    @property
    def weight_iterations(self) -> np.ndarray:
        """The iterations that the rows of `weights` belong to: all of them, unless that is too many."""
        size = self.scenario.iterations
        return np.arange(0, size, -(-size * self.scenario.taps // _MOST_WEIGHTS))

    @functools.cached_property
    def weights(self) -> np.ndarray:
        """The weights' mean over trials. Random starting offsets average out; see `weights_from`."""
        return self.weights_from(_mean_start(self.scenario))

    def weights_from(self, start: ArrayLike) -> np.ndarray:
        """The mean weights of trials that all begin at `start`, such as `run.trace` does."""
        scenario, basis, at = self.scenario, self._moments.basis, self.weight_iterations
        weights = check_finite("start", check_samples("start", start))
        if len(weights) != scenario.taps:
            raise ValueError(
                f"start must have one entry for each of the {scenario.taps} taps; got {len(weights)}"
            )
        rows, every = [], int(at[1]) if len(at) > 1 else 1
        with np.errstate(over="ignore", invalid="ignore"):
            for first, stop, tail in _stages(scenario):
                error = basis.conj().T @ (tail.best_weights - weights)
                leap = functools.partial(_mean_transition, self._moments, self.rule.mu)
                count = int(np.sum((at >= first) & (at < stop)))
                errors = iterate(leap(every), _apply(leap(-first % every), error), count)
                rows.append(tail.best_weights - errors @ basis.T)
                weights = tail.best_weights - basis @ _apply(leap(stop - first), error)
        return np.concatenate(rows)

    def __repr__(self) -> str:
        return f"<Prediction for {self.rule!r}: floor {self.floor:.3g}, trust {self.trust}>"


def _mean_start(scenario: Scenario) -> np.ndarray:
    return scenario.responses[0, : scenario.taps] * (scenario.start != "zero")


def _stages(scenario: Scenario) -> list[tuple[int, int, Tail]]:
    """The stretches of iterations over which the system stays the same."""
    edges = 0, scenario.change, scenario.iterations
    return [(edges[i], edges[i + 1], tail_of(scenario, i)) for i in range(2) if edges[i] < edges[i + 1]]


def _mean_transition(theory: Moments, mu: float, steps: int) -> np.ndarray:
    """(I − μA)^steps, or its diagonal."""
    if theory.drift.ndim == 1:
        return (1 - mu * theory.drift) ** steps
    return np.linalg.matrix_power(np.eye(len(theory.drift)) - mu * theory.drift, steps)


def _apply(transition: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return transition * vector if transition.ndim == 1 else transition @ vector


def predict(
    scenario: Scenario, noise_variance: float, rule: Rule, progress: Progress | None = None
) -> Prediction:
    if reason := why_no_theory(scenario, rule):
        raise NoTheory(reason)
    theory, mu = moments_of(scenario.signal, scenario.taps, rule, progress), rule.mu
    into_basis, of_outer = theory.basis.conj().T, theory.coordinates.of_outer
    weights, curves, falls, size = _mean_start(scenario), [], [], len(theory.decay)
    # K is the scatter about the mean error plus the mean error's own outer product.
    scatter = theory.coordinates.identity * (_OFFSET_VARIANCE * (scenario.start != "zero"))
    with np.errstate(over="ignore", invalid="ignore"):
        for first, stop, tail in _stages(scenario):
            noise, error = noise_variance + tail.power, into_basis @ (tail.best_weights - weights)
            transition = theory.transition(mu, noise)
            start, readout = np.append(scatter + of_outer(error), 1), np.append(theory.readout, tail.power)
            curves.append(observe(transition, start, readout, stop - first))
            if error.any():
                alone = observe(transition, np.append(of_outer(error), 1), readout, stop - first)
                falls.append(Fall(tail.best_weights - weights, noise, alone))
            if stop < scenario.iterations:
                error = _apply(_mean_transition(theory, mu, stop), error)
                scatter = (np.linalg.matrix_power(transition, stop) @ start)[:size] - of_outer(error)
                weights = tail.best_weights - theory.basis @ error
    curve = np.concatenate(curves)
    curve = np.where(np.isfinite(curve), np.maximum(curve, 0), np.inf)
    if mu == 0:
        floor = float(curve[-1])
    else:
        floor = tail.power + noise * theory.misadjustment(mu) if mu < theory.limit else math.inf
    limit = min(theory.limit, step_limit(scenario, noise_variance, rule, progress))
    trust, note = judge(scenario, rule, theory, limit, curve, falls, progress)
    recursion = transition, start, readout
    return Prediction(rule, scenario, curve, floor, mu < limit or mu == 0, trust, note, theory, recursion)
