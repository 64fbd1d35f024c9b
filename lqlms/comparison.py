"""One rule against the paper's three, at the same floor or at the same step."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lqlms.cache import shared
from lqlms.experiment import Experiment
from lqlms.parameters import Progress
from lqlms.rules import LqLMS
from lqlms.rules.lq import short_label
from lqlms.simulation.ensemble import Run
from lqlms.theory.convergence import Summary, summarize
from lqlms.theory.matching import NoMatch

PAPER_STEPS = {math.inf: 0.127, 2.0: 0.2, 1.0: 0.149}  # by exponent; reconstructed from the figure


@dataclasses.dataclass(frozen=True)
class Entry:
    """One curve of a comparison."""

    experiment: Experiment
    run: Run
    summary: Summary
    remark: str = ""  #: Why its step is not what the comparison asked for.

    @property
    def ending(self) -> tuple[str, str]:
        """Its floor and its time to settle, in words."""
        summary, floor = self.summary, decibels(self.summary.floor)
        if self.run.diverged:
            return "diverged", f"{self.run.diverged} of {self.run.trials}"
        if summary.growing:
            return f"> {floor}", "growing"
        return (floor, _time(self)) if summary.settled else (f"< {floor}", "not settled")

    @property
    def trouble(self) -> str:
        """A word to show in place of a floor that would mislead, or nothing."""
        return "diverged" if self.run.diverged else "growing" * self.summary.growing

    @property
    def diagnosis(self) -> str:
        """What is going wrong, if the run diverged or may be about to."""
        slowly = "The weight error is still growing at the end: the rule may be diverging slowly."
        return slowly if self.summary.growing else self.run.diagnosis

    @property
    def standard_error(self) -> np.ndarray:
        """Of the mean over trials. It is NaN for one trial."""
        return self.run.excess_mse_std / (math.sqrt(self.run.trials) if self.run.trials > 1 else math.nan)

    @property
    def nbytes(self) -> int:
        return 5 * self.run.excess_mse.nbytes


@shared
def _entry(settings: tuple[tuple[str, Any], ...], *, progress: Progress | None) -> Entry:
    experiment = Experiment(**dict(settings))
    run = experiment.run(progress)
    return Entry(experiment, run, summarize(run))


def run_entry(experiment: Experiment, progress: Progress | None = None) -> Entry:
    """Run an experiment, unless somebody in this process has lately run the same one."""
    return _entry(tuple(experiment.settings.items()), progress=progress)


def reference_exponents(experiment: Experiment) -> list[float]:
    """The paper's rules, less the one that the experiment itself runs."""
    rule = experiment.rule
    return [q for q in PAPER_STEPS if not (type(rule) is LqLMS and rule.q == q)]


def run_reference(
    experiment: Experiment, q: float, matched: bool = True, progress: Progress | None = None
) -> Entry:
    """The rule of exponent `q` on the experiment's data, at its floor if `matched`, else at its μ."""
    own = experiment.resolved_rule
    rule, remark = LqLMS(q=q, regularization=own.regularization) if type(own) is LqLMS else LqLMS(q=q), ""
    if matched and experiment.settings == Experiment().settings:
        rule = rule.replace(mu=PAPER_STEPS[q])
    elif matched:
        try:
            rule = rule.replace(mu=float(f"{experiment.matched_step(rule, progress=progress):.3g}"))
        except NoMatch as reason:
            remark = str(reason)
    elif own.settings.get("mu") is None:
        remark = f"{own.label} has no μ to share."
    else:
        rule = rule.replace(mu=own.mu)
    return dataclasses.replace(run_entry(experiment.replace(rule=rule), progress), remark=remark)


def decibels(power: float) -> str:
    if not 0 < power < math.inf:
        return "0" if power == 0 else "∞"
    return f"{10 * math.log10(power):.1f} dB".replace("-", "−")


def round_iterations(count: int) -> str:
    return f"{int(float(f'{count:.2g}')):,}"


def what_to_notice(own: Entry, references: Sequence[Entry], matched: bool) -> str:
    """A sentence or two on what the curves show, from their measured floors and times."""
    if own.diagnosis:
        return own.diagnosis
    entries = [own, *(entry for entry in references if not entry.remark and not entry.diagnosis)]
    lowest, floor = min(entries, key=lambda entry: entry.summary.floor), decibels(own.summary.floor)
    if not own.summary.settled:
        lead = f" So far {_name(lowest)} is lowest." if len(entries) > 1 else ""
        return f"The run ends before your rule reaches its floor; more iterations would show it.{lead}"
    if len(entries) == 1:
        return f"Your rule settles at {floor}, after about {_time(own)} iterations."
    first, *_, last = sorted(entries, key=_rank)
    if not matched:
        return (
            f"At equal μ the floors differ, so this is no fair race: {_name(first)} settles first "
            f"and {_name(lowest)} ends lowest."
        )
    opening = f"With steps matched to one floor, {floor},"
    if last.summary.settled and (last.summary.time or 0) <= 1.1 * (first.summary.time or 0):
        return f"{opening} the rules get there together, after about {_time(first)} iterations."
    behind = f"takes {_time(last)}" if last.summary.settled else "is still on its way at the end"
    return f"{opening} {_name(first)} gets there first, in {_time(first)} iterations; {_name(last)} {behind}."


def _rank(entry: Entry) -> tuple[bool, float]:
    summary = entry.summary
    return not summary.settled, (summary.time or 0) if summary.settled else summary.floor


def _name(entry: Entry) -> str:
    return short_label(entry.run.rule.label)


def _time(entry: Entry) -> str:
    return round_iterations(entry.summary.time or 0)
