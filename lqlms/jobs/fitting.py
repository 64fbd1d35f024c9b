"""`fit` and `compare_rules`: from signals to an answer in one call."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from lqlms.jobs.problem import Problem, no_progress, pose
from lqlms.jobs.report import step_text
from lqlms.jobs.result import MAX_WIENER_TAPS, Fit, Fixed, best_fixed, measure_fixed
from lqlms.jobs.tuning import Setup, choose_step, needs_step, scale_step, set_up
from lqlms.jobs.verdict import explain
from lqlms.parameters import Progress
from lqlms.rules import LqLMS, Rule

#: Gets the name of a stage of the work, and returns what to tell of that stage's progress.
Stages = Callable[[str], Progress]
MAX_OPERATIONS = 2e8  # per sample, which is RLS at several thousand taps
_RETRIES = 4


def _quietly(stage: str) -> Progress:
    return no_progress


def run_rule(setup: Setup, rule: Rule, progress: Progress) -> Fit:
    """Run a rule over the whole signal, with its step chosen if it was left out."""
    if setup.problem.is_complex and not rule.accepts_complex:
        raise ValueError(f"{type(rule).__name__} takes real data only; got complex signals")
    if (cost := rule.cost(setup.taps)) and cost.total > MAX_OPERATIONS:
        raise ValueError(
            f"{rule.label} at {setup.taps:,} taps takes {cost.total:.2g} operations per sample, and the "
            f"limit is {MAX_OPERATIONS:.0e}; use fewer taps"
        )
    setup = setup.for_rule(rule)
    if not needs_step(rule):
        return Fit(setup, rule.resolved(setup.taps), progress)
    result = Fit(setup, choose_step(setup, rule, progress), progress)
    retries = (Fit(setup, scale_step(result.rule, 0.25**n), progress) for n in range(1, _RETRIES + 1))
    for tried in itertools.chain([result], retries):  # the rest of the signal can be harder than the excerpt
        if not tried.diverged and tried.meter.reduction_db > -1:
            tried.notes.append(
                f"Chose {step_text(tried)}, a step that is stable on this data, by trial runs."
            )
            return tried
    result.notes.append("No step that was tried does any good on this data.")
    return result


def judge(result: Fit, wiener: Fixed | None, progress: Progress) -> Fit:
    """Add the figures for fixed weights, and the reasons for a poor result."""
    result.wiener = wiener
    if wiener is None and result.taps > MAX_WIENER_TAPS:
        result.notes.append(f"The best fixed filter is worked out only up to {MAX_WIENER_TAPS:,} taps.")
    if not result.diverged:
        result.frozen = measure_fixed(result.setup, result.weights, progress, result.element)
    result.warnings = explain(result, progress)
    return result


def solve(problem: Problem, rules: Sequence[Rule], taps: int | None, stages: Stages = _quietly) -> list[Fit]:
    """Each rule's fit under the same setup, the best first."""
    if not rules or not all(isinstance(rule, Rule) for rule in rules):
        raise ValueError(f"rule must be a rule such as LqLMS(q=2); got {rules!r:.60}")
    setup = set_up(problem, taps, stages("Tuning"))
    fits = [run_rule(setup, rule, stages(rule.label)) for rule in rules]
    wiener = best_fixed(setup, stages("Best fixed filter"))
    for result in fits:
        judge(result, wiener, stages("Frozen weights"))

    def merit(result: Fit) -> float:
        if result.diverged:
            return -math.inf
        chases = len(fits) > 1 and problem.job.has_wanted_error
        return result.setup.merit(result.rule, no_progress) if chases else result.meter.merit_db

    return sorted(fits, key=merit, reverse=True)


def compare_rules(
    x: Any, d: Any = None, *, rules: Sequence[Rule], taps: int | None = None, **options: Any
) -> list[Fit]:
    """`fit` for several rules, with the same length and delay. The best comes first."""
    return solve(pose(x, d, **options), list(rules), taps)


def fit(x: Any, d: Any = None, *, rule: Rule | None = None, taps: int | None = None, **options: Any) -> Fit:
    """Filter your own signals, choosing whatever is left out. Print the result for a summary.

    Args:
        x: The input or noise reference: an array or a file's path. Alone, it is the one signal of a job
            that takes one, or a file that holds both.
        d: The desired signal, likewise.
        rule: NLMS by default. If its step is left out, one is chosen by trials on this data.
        taps: The filter's length. Left out, it is chosen likewise.
        job: "identify" (also for echoes), "cancel", "hum", "predict" or "enhance". By default "identify"
            for two signals and "predict" for one.
        input, desired: A file's column, channel or variable, by name or by number counted from 1.
        delay: The lag of the first weight. By default the bulk delay is found; 1 for a single signal.
        rate: Samples per second, for signals that do not state it.
        hum: The mains frequency in Hz, which sets the job to "hum".
        harmonics: How many multiples of that frequency to cancel, counting itself. 3 by default.
    """
    return compare_rules(x, d, rules=[LqLMS() if rule is None else rule], taps=taps, **options)[0]
