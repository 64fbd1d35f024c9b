"""Choosing the length, the delay and the step by trial runs on an excerpt."""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from lqlms.filtering import Filter
from lqlms.jobs.kinds import HUM, IDENTIFY
from lqlms.jobs.measures import energy, filter_frames
from lqlms.jobs.pair import Pair, shifted
from lqlms.jobs.problem import Problem
from lqlms.parameters import Progress, check_number
from lqlms.rules import DeltaRule, LqLMS, Rule

MAX_TAPS = 2**16
_ALWAYS_TRIED, _LONGEST_TRIED = 1024, 4096  # between these, only while a longer filter does better
_SAMPLES_PER_TAP = 16  # with fewer, a filter has no time to settle
_PROBES = tuple(LqLMS(mu=mu) for mu in (0.7, 0.1, 0.01))
_ENOUGH_DB = 100  # differences past this are rounding
_SHIFT_GAIN_DB, _STEP_GAIN_DB, _LENGTH_LOSS_DB = 0.5, 0.02, 0.2
_LARGE_MEAN = 0.25  # of the standard deviation
_MOST_STEPS = 24
_HOLD_SAMPLES = 256


def in_precision(rule: Rule, x: np.ndarray) -> np.ndarray:
    """Single precision is ample for audio and twice as quick, but not for rules that keep a matrix."""
    return x if rule.kernel().step is None else x.astype(np.result_type(x, float), copy=False)


def _merit(problem: Problem, rule: Rule, x: np.ndarray, d: np.ndarray, taps: int, held: bool) -> float:
    """How well a rule does on the second half, in dB. −∞ if it is unstable anywhere.

    `held` keeps the weights still for a stretch at a time. They then get no credit for chasing the error.
    """
    half = len(d) // 2
    stream, x = Filter(rule, taps, warn=False), in_precision(rule, x)
    opening = stream.process(x[:half], d[:half])
    if held and not isinstance(rule, DeltaRule):
        stream.history = hop = max(min(half // 16, _HOLD_SAMPLES), 1 + taps // 8)
    closing = stream.process(x[half:], d[half:])
    if (
        opening.diverged
        or closing.diverged
        or not energy(opening.error) + energy(closing.error) < 4 * energy(d)
    ):
        return -math.inf
    error = closing.error
    if closing.history is not None and len(closing.history):
        half += -half % hop
        line = np.concatenate([np.zeros(taps - 1), x])[half:]
        error = d[half:] - filter_frames(line, closing.history, hop)
    meter = problem.meter(len(error))
    meter.add(d[half:], error)
    return min(meter.merit_db, _ENOUGH_DB)


@dataclass(frozen=True, eq=False)
class Setup:
    """A problem with its length, delay and treatment of the means settled."""

    problem: Problem
    pair: Pair
    taps: int
    notes: tuple[str, ...] = ()
    _merits: dict[tuple[Rule, bool], float] = field(default_factory=dict, init=False)

    @functools.cached_property
    def excerpt(self) -> tuple[np.ndarray, np.ndarray]:
        (x, d), base, pair = self.problem.excerpt, self.problem.pair, self.pair
        x = shifted(x + (base.x_offset - pair.x_offset), pair.delay - base.delay)
        return x, d + (base.d_offset - pair.d_offset)

    def merit(self, rule: Rule, progress: Progress, held: bool = False) -> float:
        key = rule, held or self.problem.job.has_wanted_error
        if key not in self._merits:
            progress(0, len(self.pair))
            self._merits[key] = _merit(self.problem, rule, *self.excerpt, self.taps, key[1])
        return self._merits[key]

    def for_rule(self, rule: Rule) -> "Setup":
        """A sigmoid has a range of its own, and removing the means would move the signals out of it."""
        if not isinstance(rule, DeltaRule) or self.problem.job is HUM:
            return self
        return replace(self, pair=replace(self.pair, x_offset=0, d_offset=0))

    @property
    def mean_notes(self) -> list[str]:
        x, d, job = self.pair.x_offset, self.pair.d_offset, self.problem.job
        note = f"Removed the means: {x:.4g} from the input and {d:.4g} from the desired signal."
        note = note if job.signals == 2 else f"Removed the mean, {d:.4g}."
        return [note + " The cleaned signal has its own put back." * (job is not IDENTIFY)] if x or d else []

    @functools.cached_property
    def longer(self) -> "Setup":
        """The same with clearly more taps, if the signal has room for them."""
        wanted = max(32, 2 * self.taps, min(4 * self.taps, _ALWAYS_TRIED))
        return replace(self, taps=max(self.taps, min(wanted, _LONGEST_TRIED, len(self.pair) // 8)))

    def probe(self, progress: Progress) -> float:
        """What NLMS makes of it, which is how setups are ranked whatever the rule."""
        best = -math.inf
        for rule in _PROBES:
            if (merit := self.merit(rule, progress, held=self.problem.job is IDENTIFY)) < best:
                break
            best = merit
        return best


def _fineness(problem: Problem) -> float:
    """Where most of the error is wanted, a small change in it is a large change in the rest."""
    return 0.1 if problem.job.has_wanted_error else 1


def _with_best_delay(problem: Problem, taps: int, progress: Progress) -> tuple[Setup, float]:
    best = Setup(problem, problem.pair, taps)
    merit = best.probe(progress)
    if not (problem.finds_delay and problem.response):
        return best, merit
    margin = _SHIFT_GAIN_DB * _fineness(problem)
    for delay in dict.fromkeys(problem.response.starts(taps)):
        # A system cannot answer before it is asked, but a noise reference may well be heard late.
        if delay > 0 or (delay < 0 and problem.job is not IDENTIFY):
            note = (
                f"Found the strongest response at a lag of {problem.lag_text(problem.response.peak)}, "
                f"and took out a bulk delay of {delay:,}."
            )
            setup = Setup(problem, replace(problem.pair, delay=delay), taps, (note,))
            if (tried := setup.probe(progress)) > merit + margin:
                best, merit = setup, tried
    return best, merit


def _with_best_length(problem: Problem, progress: Progress) -> tuple[Setup, float]:
    if problem.job is HUM:
        taps = min(round(1 / problem.lines[0]), MAX_TAPS)
        return Setup(problem, problem.pair, taps, (f"Chose {taps} taps, one period of the hum.",)), 0.0
    longest = max(1, min(_LONGEST_TRIED, len(problem.pair) // _SAMPLES_PER_TAP))
    tried: list[tuple[Setup, float]] = []
    loss = _LENGTH_LOSS_DB * _fineness(problem)
    for taps in (2**n for n in range(longest.bit_length())):
        if taps > _ALWAYS_TRIED and tried[-1][1] < tried[-2][1] + loss:
            break
        tried.append(_with_best_delay(problem, taps, progress))
    setup, merit = next(pair for pair in tried if pair[1] >= max(merit for _, merit in tried) - loss)
    note = f"Chose a length of {setup.taps}: the shortest that does as well as any up to {tried[-1][0].taps}."
    return replace(setup, notes=(note, *setup.notes)), merit


def set_up(problem: Problem, taps: int | None, progress: Progress) -> Setup:
    """Settle the length if it is None, the delay if it was not given, and whether the means go."""
    if taps is None:
        setup, merit = _with_best_length(problem, progress)
    else:
        setup, merit = _with_best_delay(
            problem, check_number("taps", taps, (1, MAX_TAPS), whole=True), progress
        )
    x, d = problem.x_level, problem.d_level
    is_small = all(abs(level.mean) ** 2 < _LARGE_MEAN**2 * level.variance for level in (x, d))
    if is_small and problem.job is not HUM:
        # A mean that is there by chance belongs to the signal, and removing it would leave a small error.
        untouched = replace(setup, pair=replace(setup.pair, x_offset=0, d_offset=0))
        if untouched.probe(progress) > merit - 0.1:
            return untouched
    return setup


def needs_step(rule: Rule) -> bool:
    """Whether μ is left to be chosen. Some rules set theirs as they go, and RLS has none."""
    return rule.settings.get("mu", 0) is None and rule.default_step(1, 1.0) is not None


def scale_step(rule: Rule, factor: float) -> Rule:
    """The rule with a larger or smaller μ, if its bounds allow that."""
    try:
        return rule.replace(mu=float(f"{rule.settings['mu'] * factor:.2g}"))
    except ValueError:
        return rule


def choose_step(setup: Setup, rule: Rule, progress: Progress) -> Rule:
    """Climb from the rule's own safe step to the one that does best on this data."""
    best = rule.resolved(setup.taps, energy(setup.excerpt[0]) / len(setup.excerpt[0]) or 1.0)
    merit = functools.partial(setup.merit, progress=progress)
    smaller = (scale_step(best, 0.25**n) for n in range(_MOST_STEPS // 3))
    best = next((candidate for candidate in smaller if merit(candidate) > -math.inf), scale_step(best, 1))
    for factor in (0.5, 2, 0.7, 1.4):
        for _ in range(_MOST_STEPS):
            candidate = scale_step(best, factor)
            if not merit(candidate) > merit(best) + _STEP_GAIN_DB * _fineness(setup.problem):
                break
            best = candidate
    return best
