"""One rule against all the others, each at the step that gives it the same floor."""

from collections.abc import Iterator
from typing import NamedTuple

from lqlms import rules
from lqlms.comparison import PAPER_STEPS, Entry, run_entry
from lqlms.experiment import Experiment
from lqlms.limits import check_work, preview
from lqlms.parameters import Progress
from lqlms.rules import Cost, DeltaRule, LqLMS, Rule
from lqlms.theory.convergence import convergence_time

SECONDS_PER_RULE = 0.25  # a slow rule gets fewer trials


class Contender(NamedTuple):
    rule: Rule  #: With its matched step, if it has one.
    cost: Cost | None
    entry: Entry | None  #: None if it could not be matched or run.
    time: int | None = None  #: Iterations until it stays within twice the floor of the experiment's own rule.
    reason: str = ""  #: Why it has no entry.


def rivals(own: Rule) -> list[Rule]:
    """The paper's rules and the other linear ones at their defaults, less the one that `own` is."""
    field = [LqLMS(q=q) for q in PAPER_STEPS] + [k() for k in rules.BUILT_IN if k not in (LqLMS, DeltaRule)]
    return [rule for rule in field if not (type(rule) is type(own) and rule.label == own.label)]


def race(experiment: Experiment, progress: Progress | None = None) -> Iterator[Contender]:
    """The experiment's own rule, and then each rival as soon as it has been matched and run."""
    own = _run(experiment, progress)
    yield own
    floor = own.entry.summary.floor if own.entry else None
    field = rivals(experiment.rule)
    for index, rule in enumerate(field):

        def within(done: int, total: int, index: int = index) -> None:
            if progress:
                progress(index * total + done, len(field) * total)

        try:
            check_work(experiment.replace(rule=rule, trials=1))
            yield _run(experiment.replace(rule=experiment.matched_rule(rule, within)), within, floor)
        except ValueError as reason:
            yield Contender(rule, rule.cost(experiment.taps), None, reason=str(reason))


def _run(experiment: Experiment, progress: Progress | None, floor: float | None = None) -> Contender:
    """All are timed to one level, since a rule that stalls higher up would otherwise look quick."""
    rule, entry = experiment.resolved_rule, run_entry(preview(experiment, SECONDS_PER_RULE), progress)
    curve, level = entry.run.excess_mse[entry.summary.since :], floor or entry.summary.floor
    time = None if entry.diagnosis else convergence_time(curve, level)
    return Contender(rule, rule.cost(experiment.taps), entry, time)
