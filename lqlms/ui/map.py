"""The map over q and μ: every member of the family on the present input, at a glance."""

import contextlib
import html
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import panel as pn

from lqlms.cache import shared
from lqlms.comparison import round_iterations
from lqlms.experiment import Experiment
from lqlms.limits import MOST_OPERATIONS, few_trials, operations_per_trial
from lqlms.parameters import Progress
from lqlms.plots.map import UNSETTLED, UNSTABLE, MapPlot
from lqlms.plots.style import YOURS
from lqlms.rules import LqLMS
from lqlms.rules.lq import format_exponent
from lqlms.sweeping import sweep
from lqlms.theory.matching import NoMatch
from lqlms.ui.view import View
from lqlms.ui.widgets import Text, pane

EXPONENTS = (1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 5.0, 10.0, math.inf)
STEPS = 18
_USUAL_OPERATIONS = 3e10  # about two seconds; fewer trials are averaged to stay near it


class Frame(NamedTuple):
    experiment: Experiment
    base: Experiment  # what was swept
    table: pd.DataFrame
    limits: list[float]
    matched: list[float]


class Map(View):
    """Time to converge and floor over q and μ. A click loads that point."""

    title, slug = "Map", "map"

    def build(self) -> Any:
        self.plot = MapPlot(EXPONENTS)
        self.plot.set_steps(_steps(self.session.experiment.taps))
        self._frame: Frame | None = None
        self._words, panes = Text(margin=(4, 10)), []
        for name, figure in ("time map", self.plot.time), ("floor map", self.plot.floor):
            figure.name = name
            figure.on_event("tap", self._load)
            styles = {"flex": "1 1 420px", "min-width": "0", "cursor": "pointer"}
            panes.append(pn.Column(pane(figure), styles=styles, margin=0))
        figures = pn.FlexBox(*panes, sizing_mode="stretch_width")
        introduction, key = (Text(words, margin=(4, 10)) for words in (_INTRODUCTION, _KEY))
        return pn.Column(introduction, figures, key, self._words, sizing_mode="stretch_width", margin=0)

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Frame]:
        base, last, count = _base(experiment), self._frame, len(EXPONENTS)

        def part(index: int) -> Progress:
            return lambda done, total: progress(index, 3 * count)

        if last and last.base.settings == base.settings and last.limits:
            frame = last._replace(experiment=experiment, matched=[])
        else:
            columns = []
            for index, q in enumerate(EXPONENTS):
                columns.append(_column(tuple(base.settings.items()), q, progress=part(index)))
                frame = Frame(experiment, base, pd.concat(columns, ignore_index=True), [], [])
                yield frame
            limits = [
                base.replace(rule=base.rule.replace(q=q)).step_limit(part(index))
                for index, q in enumerate(EXPONENTS, count)
            ]
            frame = frame._replace(limits=limits)
        yield frame
        matched = [math.nan] * count
        for index, q in enumerate(EXPONENTS):
            with contextlib.suppress(NoMatch):
                matched[index] = experiment.matched_step(base.rule.replace(q=q), part(2 * count + index))
        yield frame._replace(matched=matched)

    def show(self, frame: Frame) -> None:
        last, self._frame = self._frame, frame
        if last is None or frame.table is not last.table:
            self.plot.show(frame.table)
        rule = frame.experiment.resolved_rule
        self.plot.mark((rule.q, rule.mu) if isinstance(rule, LqLMS) else None)
        self.plot.show_limits(frame.limits)
        self.plot.show_matched(frame.matched)
        trials, size = frame.base.trials, frame.base.iterations
        self._words.html = (
            f"<p>{html.escape(_what_to_notice(frame))}</p>"
            f'<p class="quiet small">Each cell is the mean of {trials} trial{"s" * (trials > 1)} of {size:,} '
            "iterations. A rule has converged once it stays within twice its own floor.</p>"
        )

    def _load(self, event: Any) -> None:
        if self._frame is None or not (event.x is not None and math.isfinite(event.x) and (event.y or 0) > 0):
            return
        q, mu = self.plot.point_at(event.x, event.y)
        try:
            self.session.change(rule=_family(self.session.experiment).replace(q=q, mu=mu))
        except ValueError as problem:
            self.session.message = str(problem)


def _family(experiment: Experiment) -> LqLMS:
    rule = experiment.rule
    return LqLMS(regularization=rule.regularization) if type(rule) is LqLMS else LqLMS()


def _base(experiment: Experiment) -> Experiment:
    """The experiment less its own q and μ, with as many trials as a map can afford."""
    base = experiment.replace(rule=_family(experiment))
    work = operations_per_trial(base) * len(EXPONENTS) * STEPS
    if work > MOST_OPERATIONS:
        raise ValueError(
            f"This map takes about {work:.2g} operations, and the app's work limit is {MOST_OPERATIONS:.0e}. "
            "Use fewer iterations or taps"
        )
    return base.replace(trials=min(few_trials(_USUAL_OPERATIONS / work), experiment.trials))


def _steps(taps: int) -> list[float]:
    return [float(f"{mu:.2g}") for mu in np.geomspace(min(0.02, 0.5 / taps), 2.4, STEPS)]


@shared
def _column(settings: tuple[tuple[str, Any], ...], q: float, *, progress: Progress) -> pd.DataFrame:
    base = Experiment(**dict(settings))
    return sweep(base, q=[q], mu=_steps(base.taps), workers=1, progress=progress)


def _what_to_notice(frame: Frame) -> str:
    """Where the race along the line of equal floors is won, from the times of the cells on either side."""
    if not frame.matched:
        return "Working…"
    if np.isnan(frame.matched).all():
        return "No member of the family ends at your rule's floor, so there is no dashed line."
    times, late = {}, []
    for (q, column), step in zip(frame.table.groupby("q"), frame.matched, strict=True):
        logs = np.log(column["mu"]), np.log(column["time"].clip(lower=1))
        if not math.isnan(time := math.exp(np.interp(math.log(step), *logs, math.nan, math.nan))):
            times[q] = time
        elif not math.isnan(step):
            late.append(q)
    if len(times) < 2:
        return (
            "At your floor these runs are too short to show a winner: try a larger step or more iterations."
        )
    first, last = min(times, key=times.__getitem__), max(times, key=times.__getitem__)
    least, most = (round_iterations(round(times[q])) for q in (first, last))
    rest = f" The run is too short to time q = {', '.join(map(format_exponent, late))}." if late else ""
    if times[last] < 1.25 * times[first]:
        return f"At your floor q hardly matters: it takes about {least} iterations.{rest}"
    tied = [q for q, time in times.items() if time < 1.1 * times[first]]  # closer than the trials can tell
    quickest = " to ".join(map(format_exponent, sorted({tied[0], tied[-1]})))
    return (
        f"At your floor, q = {quickest} is quickest, at about {least} iterations; "
        f"q = {format_exponent(last)} takes about {most}.{rest}"
    )


_INTRODUCTION = (
    "<p><b>Every q and μ on your input.</b> Brighter is better. A larger step is quicker but "
    "ends higher, so compare rules along the dashed line. <b>Click a cell</b> to make it your rule.</p>"
)
_STRIPES = f"repeating-linear-gradient(135deg,{UNSTABLE} 0 1px,{UNSTABLE}40 1px 5px)"
_MARKS = {
    "your rule": f"width:11px;height:11px;border-radius:50%;background:{YOURS}",
    "the same floor as yours": "border-top:2px dashed",
    "largest safe step": f"border-top:2px solid {UNSTABLE}",
    "diverged or growing": f"height:11px;background:{_STRIPES}",
    "grey or faded: the run ends before the floor": f"height:11px;background:{UNSETTLED}",
}
_KEY = " ".join(
    '<span class="small" style="white-space:nowrap;margin-right:16px"><span style="display:inline-block;'
    f'width:18px;margin-right:5px;vertical-align:middle;{style}"></span>{label}</span>'
    for label, style in _MARKS.items()
)
