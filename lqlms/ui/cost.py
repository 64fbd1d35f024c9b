"""Your rule against the field: who gets to the same floor first, and for how much arithmetic."""

import html
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import panel as pn
import param

from lqlms import rules
from lqlms.comparison import decibels, round_iterations
from lqlms.experiment import Experiment
from lqlms.field import Contender, race, rivals
from lqlms.parameters import Progress
from lqlms.plots.cost import RacePlot, Racer, TradePlot
from lqlms.plots.style import BLUE, GREEN, GREY, OLIVE, PURPLE, YOURS
from lqlms.rules import Rule
from lqlms.rules.lq import short_label
from lqlms.ui.controls import control_for
from lqlms.ui.view import View
from lqlms.ui.widgets import Text, pane, swatch, table, warning

_FILL = {"sizing_mode": "stretch_width", "margin": 0}
_FAMILIES = {
    (rules.LqLMS,): BLUE,
    (rules.MMax, rules.Sequential): GREEN,
    (rules.SignError, rules.SignData, rules.SignSign): OLIVE,
    (rules.AffineProjection, rules.RLS): PURPLE,
}
_HEADER = [
    "Rule", "", "Step", "Floor", "Iterations<br>to converge", "Operations<br>to converge",
    "Operations<br>per sample", "of which<br>filtering", "Update:<br>multiplies", "<br>divides", "<br>adds",
    "<br>compares",
]  # fmt: skip
_NOTE = (
    '<p class="quiet small">A rule has converged once its curve stays within twice your floor. Operations '
    "are those of the textbook form on real data, each counted as one, without the guard for quiet passages. "
    "Filtering is L multiplies and L − 1 adds. Slow rules are averaged over fewer trials.</p>"
)
_FRAME_SECONDS = 0.03  # results that are already known come in one frame


class Frame(NamedTuple):
    field: list[Contender]  # your own rule first
    to_come: int


class CostView(View):
    """Every rule at your rule's floor."""

    title, slug = "Cost", "cost"

    axis = param.Selector(objects={"Iterations": "iterations", "Operations": "operations"}, label="Curves by")

    def build(self) -> Any:
        self.race_plot, self.trade_plot = RacePlot(height=320), TradePlot(height=320)
        self._words, self._table = Text(min_height=44, margin=(10, 10, 0, 10)), Text(margin=(4, 10))
        self._table.on_click(self._use)
        self._offered: dict[str, Rule] = {}
        plots = (
            pn.Column(pane(plot.figure), styles={"min-width": "min(460px, 100%)"}, **_FILL)
            for plot in (self.race_plot, self.trade_plot)
        )
        return pn.Column(
            pn.Row(
                pn.Column(control_for(self, "axis", width=130, margin=(14, 10)), width=150),
                self._words,
                **_FILL,
            ),
            pn.Row(*plots, styles={"flex-wrap": "wrap"}, **_FILL),
            self._table,
            sizing_mode="stretch_width",
        )

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Frame]:
        field: list[Contender] = []
        size, shown = len(rivals(experiment.rule)) + 1, time.monotonic()
        for contender in race(experiment, progress):
            field = [*field, contender]
            if field[0].entry and field[0].entry.diagnosis:
                break
            if len(field) < size and time.monotonic() > shown + _FRAME_SECONDS:
                yield Frame(field, size - len(field))
                shown = time.monotonic()
        yield Frame(field, 0)

    def show(self, frame: Frame) -> None:
        own = frame.field[0]
        racers = [
            Racer(
                _name(c), _colour(c, own), c.entry.run.excess_mse, c.cost and c.cost.total, c.time, c is own
            )
            for c in frame.field
            if c.entry
        ]
        self.race_plot.show(racers, self.axis == "operations")
        self.trade_plot.show(racers)
        self._offered = {c.rule.label: c.rule for c in frame.field[1:]}
        ranked = sorted(frame.field, key=lambda c: (c.entry is None, c.time is None, c.time or 0))
        self._words.html = _describe(frame)
        rows = table(_HEADER, [_row(c, own) for c in ranked])
        reasons = dict.fromkeys(html.escape(c.reason) for c in ranked if c.reason)
        self._table.html = (
            f'<div style="overflow-x:auto;white-space:nowrap">{rows}</div>'
            + "".join(f'<p class="quiet small">{reason}</p>' for reason in reasons)
            + _NOTE
        )

    def _use(self, label: str) -> None:
        if rule := self._offered.get(label):
            step = rule.settings[rule.step_name]
            digits = 3 if rule.step_name != "forgetting" else 7
            try:
                self.session.change(
                    rule=rule.replace(**{rule.step_name: step and float(f"{step:.{digits}g}")})
                )
            except ValueError as error:
                self._status.show_problem(f"{error}.")


def _name(contender: Contender) -> str:
    """As short as a crowded plot needs."""
    rule = contender.rule
    return short_label(rule.label) if isinstance(rule, rules.LqLMS) else type(rule).__name__


def _colour(contender: Contender, own: Contender) -> str:
    found = (colour for kinds, colour in _FAMILIES.items() if isinstance(contender.rule, kinds))
    return YOURS if contender is own else next(found, GREY)


def _work(contender: Contender) -> float | None:
    return None if contender.time is None or not contender.cost else contender.time * contender.cost.total


def _row(contender: Contender, own: Contender) -> list[str]:
    rule, cost, entry, *_ = contender
    name, step = swatch(_colour(contender, own), rule.label), rule.settings.get(rule.step_name)
    outcome = ['<span class="quiet">no match</span>', "–", "–"]
    if entry:
        digits = 5 if rule.step_name == "forgetting" else 2
        taken = (
            '<span class="quiet">not reached</span>'
            if contender.time is None
            else round_iterations(contender.time)
        )
        floor = decibels(entry.summary.floor)
        if entry.trouble:
            floor = warning(entry.trouble)
        outcome = ["auto" if step is None else f"{step:.{digits}g}", floor, taken]
    counts = [f"{n:,.0f}" for n in (cost.total, cost.filtering.total, *cost.update)] if cost else ["–"] * 6
    work, label = _work(contender), html.escape(rule.label)
    use = "" if contender is own else f'<button value="{label}" aria-label="Use {label}">Use</button>'
    shown = f"<b>{name}</b>" if contender is own else name
    return [shown, use, *outcome, "–" if work is None else round_iterations(int(work)), *counts]


def _describe(frame: Frame) -> str:
    own = frame.field[0]
    assert own.entry
    if own.entry.diagnosis:
        return warning(own.entry.diagnosis)
    if frame.to_come:
        return f"Finding the step that gives each rule your rule’s floor: {frame.to_come} to go…"
    if not any(contender.entry for contender in frame.field[1:]):
        return f"No other rule could be matched. {html.escape(frame.field[1].reason)}"
    costed = [contender for contender in frame.field if _work(contender) is not None]
    if not costed:
        return "The run ends before any rule reaches its floor; more iterations would show them."
    quickest = min((c for c in frame.field if c.time is not None), key=lambda c: c.time or 0)
    cheapest = min(costed, key=lambda c: _work(c) or 0)
    yours = "Your rule has not levelled off when the run ends; more iterations would make this fairer."
    if own.time is not None and own.entry.summary.settled:
        work = _work(own)
        spent = "and states no cost" if work is None else f"and {round_iterations(int(work))} operations"
        yours = f"Your rule takes {round_iterations(own.time)} iterations {spent}."
    other = "" if cheapest is quickest else f"<b>{html.escape(cheapest.rule.label)}</b> "
    return (
        f"At one floor, <b>{html.escape(quickest.rule.label)}</b> needs the fewest iterations "
        f"({round_iterations(quickest.time or 0)}) and {other}the fewest operations "
        f"({round_iterations(int(_work(cheapest) or 0))}). {yours}"
    )
