"""What every update rule has in common, and how to write one."""

import functools
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np

from lqlms.engine import Kernel, Normalization
from lqlms.engine.checking import ARGUMENTS, check_signatures, check_stores
from lqlms.engine.compiling import is_built_in
from lqlms.engine.state import RESERVED_NAMES
from lqlms.parameters import Real, Value, check_number
from lqlms.rules.cost import Cost, Operations

# A step that follows the input's level is huge in a quiet opening. This much of the guard damps nothing,
# but still discards the noise that was learned there.
_RESTART_ONLY = 1e-30


def step_size(
    doc: str = "The step size. Left out, a safe one is chosen.", largest: float = 2.5, smallest: float = 1e-4
) -> Real:
    """The `mu` param. `largest` and `smallest` are the ends of its slider, not limits."""
    return Real(None, bounds=(0, None), softbounds=(smallest, largest), log=True, label="μ", doc=doc)


class Guard(Real):
    """The one param that the engine itself reads."""

    __slots__ = ()


def regularization() -> Real:
    """The param that turns on the guard for quiet passages."""
    return Guard(
        0.03,
        bounds=(0, 1),
        softbounds=(0, 0.3),
        doc="The step is damped while the input's power is below this share of its usual power. "
        "0 gives the bare equation.",
    )


class Rule(Value):
    """An update rule: params, and a few hooks that Numba compiles into the engine's loops.

    Most rules have the form W ← leak·W + gain·H, with Hᵢ = direction(xᵢ), and define:

    - `gain(self, e)`: the factor that all taps share, from the error.
    - `direction(self, x)`: one tap's entry of H, from its sample. Left out, it is conj(x).
    - `leak(self)`: left out, it is 1.
    - `normalized = True` divides the gain by HᵀX, which makes it the share of the error removed.
    - `automatic_gain(self, e)`: stands in for `gain` if the step is left out and has no `default_step`.

    Any other rule defines `step(self, w, x, d, memory)`. It changes `w` in place and returns the output
    from before that change. `x` is the delay line, newest first, plus `lookback` older samples;
    `memory` is what `make_memory` returned.

    Inside a hook, `self` holds numbers only: the numeric params, whatever `initial_state` adds (hooks may
    change these), and from the engine `taps`, `sample` (counted from 0), `power` (Σ|xᵢ|²), `peak_power`,
    `peak_desired` (the highest short-term mean of |d|²), `recent_error_power` and `damping`. The last is the
    guard's factor, which is 1 unless the rule has a `regularization()` param; a `step` applies it itself.
    """

    normalized: ClassVar[bool] = False
    accepts_complex: ClassVar[bool] = True
    equation: ClassVar[str] = ""  # the update, in TeX
    step_name: ClassVar[str] = "mu"  # the param that trades speed for floor, in either direction

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if not is_built_in(type(self)):
            _check_params(self)
            check_signatures(type(self).__name__, kernel := self.kernel())
            for hook in kernel.hooks:
                check_stores(hook, self._settings)

    def kernel(self) -> Kernel:
        """The hooks to compile. Override this if they depend on the params."""
        hooks: dict[str, Any] = {name: getattr(type(self), name, None) for name in ARGUMENTS}
        if self._step_is_left_out and hooks["gain"]:
            # A subclass with a gain of its own does not inherit the stand-in for another.
            owner = next(
                vars(kind) for kind in type(self).mro() if {"gain", "automatic_gain"} & {*vars(kind)}
            )
            hooks["gain"] = owner.get("automatic_gain", hooks["gain"])
        return Kernel(**hooks, normalization=Normalization.WINDOW if self.normalized else Normalization.NONE)

    def initial_state(self, taps: int) -> dict[str, Any]:
        """Further numbers for the hooks to find on `self`."""
        return {}

    def make_memory(self, taps: int, dtype: np.dtype) -> Any:
        """An array, or a tuple of arrays, that `step` keeps from one sample to the next."""
        return None

    def carried_memory(self, old: Any, new: Any) -> Any:
        """The memory with which a running or unpickled filter goes on. `new` is fresh, in the type wanted."""
        if isinstance(old, tuple):
            return getattr(new, "_make", tuple)(map(self.carried_memory, old, new))  # a named tuple stays one
        return None if old is None else old.astype(new.dtype)

    @property
    def lookback(self) -> int:
        """How many samples `step` needs from before the delay line."""
        return 0

    def default_step(self, taps: int, power: float | None) -> float | None:
        """A safe step. `power` is the input's mean |x|², or None if the input is not known in advance."""
        return None

    def typical_step(self, taps: int, power: float, noise_variance: float) -> float | None:
        """Where a search for a step begins if there is no default one. It carries the signals' units."""
        return None

    def explain_divergence(self, taps: int, power: float) -> str:
        """The likely cause of divergence and its remedy, on input of this mean power."""
        return "The step is probably too large for this input: make it smaller."

    def update_cost(self, taps: int) -> Operations | None:
        """The operations per sample from the output to the new weights, without the guard."""
        return None

    def cost(self, taps: int) -> Cost | None:
        """The operations per sample of real data, or None if the rule does not state them."""
        update = self.update_cost(check_number("taps", taps, (1, None), whole=True))
        return None if update is None else Cost(Operations(taps, 0, taps - 1, 0), Operations(*update))

    def resolved(self, taps: int, power: float | None = None) -> Self:
        """This rule, with a left-out step filled in. That stays None if it follows the signals."""
        return _with_default_step(self, taps, power) if self._step_is_left_out else self

    @property
    def _step_is_left_out(self) -> bool:
        return self._settings.get(self.step_name, 0) is None

    def fields(self, taps: int) -> dict[str, Any]:
        """What the hooks find on `self`."""
        numbers = {k: v for k, v in self._settings.items() if isinstance(v, int | float | complex)}
        if self._step_is_left_out:
            numbers.setdefault("regularization", _RESTART_ONLY)
        state = self.initial_state(taps)
        return numbers | (state if is_built_in(type(self)) else _checked_state(self, state))

    @property
    def label(self) -> str:
        """A short name for a legend."""
        return self.title or type(self).__name__


@functools.lru_cache(maxsize=256)
def _with_default_step(rule: Any, taps: int, power: float | None) -> Any:
    return rule.replace(**{rule.step_name: rule.default_step(taps, power)})


def _check_params(rule: Rule) -> None:
    owner = type(rule).__name__
    check_number(f"{owner}.lookback", rule.lookback, (0, None), whole=True)
    for name, value in rule.settings.items():
        if name == "regularization" and not isinstance(type(rule).param[name], Guard):
            raise ValueError(
                f"{owner}.{name} is the engine's guard; rename it, or use lqlms.regularization()"
            )
        if name in RESERVED_NAMES or name in ARGUMENTS or callable(getattr(Rule, name, None)):
            raise ValueError(f"{owner} cannot have a param called {name!r}, a name that the engine uses")
        if not isinstance(value, Hashable | np.ndarray):
            raise ValueError(f"{owner}.{name} must be a number, a choice or a tuple; got {value!r:.60}")


def _checked_state(rule: Rule, state: Any) -> dict[str, Any]:
    owner = f"{type(rule).__name__}.initial_state"
    if not isinstance(state, dict):
        raise ValueError(f"{owner} must return a dict of numbers; got {state!r:.60}")
    for name, value in state.items():
        if name in RESERVED_NAMES or name == "regularization":
            raise ValueError(f"{owner} cannot add {name!r}, a name that the engine uses")
        if not isinstance(value, int | float | complex | np.number):
            raise ValueError(
                f"{owner}: {name} must be a number, as arrays go in make_memory; got {value!r:.40}"
            )
    return state
