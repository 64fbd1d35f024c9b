"""A rule's step as a position on an endless line, whatever the param's name and bounds."""

import functools
import math

from lqlms.rules import Rule
from lqlms.simulation.scenario import Scenario

NOTCH = math.log(2) / 2  # floors are measured at whole notches of the dial, so that searches share them
_LARGEST_EXPONENT = 600


class Dial:
    """The logarithm of the step, or its logit if it is bounded on both sides, as a forgetting factor is."""

    def __init__(self, rule: Rule, scenario: Scenario, noise_variance: float) -> None:
        owner, taps, signal = step_owner(rule), scenario.taps, scenario.signal
        self.name, self._rule = owner.step_name, rule
        if self.name not in owner.settings:
            raise ValueError(
                f"{type(rule).__name__} has no step to tune: its step_name is {self.name!r}, "
                "and it has no param of that name"
            )
        declared = type(owner).param[self.name]
        low, high = declared.bounds or (None, None)
        self._low, self._high = low or 0.0, math.inf if high is None else high
        #: The rule at its default step, the same whatever step it came with.
        self.default: Rule = with_step(rule, declared.default).resolved(taps, signal.loudest_power(taps))
        #: A noise level at which floors can be compared, even if the experiment has none.
        self.noise_variance = noise_variance or 1e-3 * signal.power
        typical = owner.typical_step(taps, signal.power, self.noise_variance) if signal.power else None
        #: Where a search begins.
        self.home = self.position(step_of(self.default) or typical)

    def position(self, step: float | None) -> float:
        if step is None or not self._low < step < self._high:
            return 0.0
        return math.log((step - self._low) / (self._high - step if self._high < math.inf else 1))

    def step(self, position: float) -> float:
        if position == math.inf:
            return self._high
        odds = math.exp(min(position, _LARGEST_EXPONENT))
        return self._low + (odds if self._high == math.inf else (self._high - self._low) * odds / (1 + odds))

    def rule(self, position: float) -> Rule:
        return with_step(self._rule, self.step(position))


def step_owner(rule: Rule) -> Rule:
    """The rule itself, or the one that it runs if it is a wrapper with no step, as in fixed point."""
    inner = rule.settings.get("rule")
    return step_owner(inner) if isinstance(inner, Rule) and rule.step_name not in rule.settings else rule


def step_of(rule: Rule) -> float | None:
    owner = step_owner(rule)
    return owner.settings.get(owner.step_name)


@functools.lru_cache(maxsize=1024)  # making a rule takes longer than looking up its floor
def with_step(rule: Rule, step: float | None) -> Rule:
    if step_owner(rule) is not rule:
        return rule.replace(rule=with_step(rule.rule, step))
    return rule.replace(**{rule.step_name: step})
