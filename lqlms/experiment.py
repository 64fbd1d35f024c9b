"""The param model behind the app: a rule, the data it meets, and how often."""

import math
from typing import Any, Self

import param

from lqlms import signals, systems
from lqlms.parameters import Count, Part, Progress, Real, reject_unknown, settings_of
from lqlms.rules import LqLMS, Rule
from lqlms.simulation.ensemble import Job, Run, run_ensemble
from lqlms.simulation.scenario import Scenario
from lqlms.theory.matching import matched_step
from lqlms.theory.prediction import Prediction, predict
from lqlms.theory.stability import step_limit
from lqlms.theory.tuning import with_step


class Experiment(param.Parameterized):
    """A seeded Monte-Carlo study of system identification.

    With no arguments it is the experiment of Douglas (1994) at q = ∞. Its constants are reconstructed
    from the paper's figure, not quoted from its text.
    """

    rule = Part(LqLMS(q=math.inf, mu=0.127), Rule, doc="The update rule.")
    signal = Part(
        signals.Sinusoid(), signals.Signal, signals.Recording, label="Input", doc="The input, or an array."
    )
    system = Part(
        systems.Ones(),
        systems.System,
        systems.Given,
        label="Unknown system",
        doc="What to identify, or an array.",
    )
    taps = Count(6, bounds=(1, 65536), softbounds=(1, 1024), log=True, label="Filter length", doc="In taps.")
    noise_variance = Real(
        0.01, bounds=(0, 1e30), softbounds=(1e-6, 1), log=True, label="Noise variance",
        doc="Of the white Gaussian noise on the system's output.",
    )  # fmt: skip
    start = param.Selector(
        default="offset", objects={"True weights ± 1": "offset", "Zero": "zero"}, label="Starting weights",
        doc="'offset' adds a uniform draw from (−1, 1) to each true weight; 'zero' starts from nothing.",
    )  # fmt: skip
    iterations = Count(8000, bounds=(1, 10**7), softbounds=(100, 100_000), log=True, doc="Samples per trial.")
    trials = Count(100, bounds=(1, 10**8), softbounds=(1, 1000), log=True, doc="How many are averaged.")
    seed = Count(0, bounds=(0, 2**63 - 1), doc="The same seed gives the same data, whatever the rule.")

    def __init__(self, **settings: Any) -> None:
        reject_unknown(type(self), settings)
        super().__init__(**settings)

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by name. The values are immutable."""
        return settings_of(self)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return type(self)(**self.settings | changes)

    @property
    def scenario(self) -> Scenario:
        """The source of the trials' data."""
        sizes = int(self.taps), int(self.iterations)
        return Scenario(self.signal, self.system, *sizes, self.start, int(self.seed))

    @property
    def resolved_rule(self) -> Rule:
        """The rule, with the default step for this length and input if `mu` was left out."""
        return self.rule.resolved(int(self.taps), self.signal.loudest_power(int(self.taps)))

    @property
    def job(self) -> Job:
        """The settings as the simulation takes them."""
        return self.scenario, float(self.noise_variance), self.resolved_rule, int(self.trials)

    def run(self, progress: Progress | None = None) -> Run:
        """Simulate every trial. `progress(done, total)` is called along the way, and may raise to stop."""
        return run_ensemble(*self.job, progress)

    def predict(self, progress: Progress | None = None) -> Prediction:
        """The learning curve, mean weights, floor and time to converge from theory, with a verdict on them.

        Raises `NoTheory`, a ValueError, unless the rule has the form W ← W + μ·e·F(X).
        """
        return predict(self.scenario, float(self.noise_variance), self.resolved_rule, progress)

    def step_limit(self, progress: Progress | None = None) -> float:
        """The largest safe step for this rule and input; 0 if no small step is stable."""
        return step_limit(self.scenario, float(self.noise_variance), self.resolved_rule, progress)

    def matched_step(self, rule: Rule, progress: Progress | None = None) -> float:
        """The step at which `rule` ends at this experiment's steady-state excess MSE.

        It is a value of the param `rule.step_name`. Raises `NoMatch`, a ValueError, if there is none.
        """
        return matched_step(self.scenario, float(self.noise_variance), self.resolved_rule, rule, progress)

    def matched_rule(self, rule: Rule, progress: Progress | None = None) -> Rule:
        """`rule` with its `matched_step`."""
        step = self.matched_step(rule, progress)
        return with_step(rule, step)

    def __repr__(self) -> str:
        return f"Experiment({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    __str__ = __repr__
