"""The first screen: your rule against the paper's three, and one trial tap by tap."""

import contextlib
import html
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import panel as pn
import param

from lqlms.comparison import reference_exponents, run_entry, run_reference, what_to_notice
from lqlms.experiment import Experiment
from lqlms.limits import preview
from lqlms.parameters import Count, Progress
from lqlms.plots.stack import CLOSE_UP, Stack, Trial, replay_trial
from lqlms.plots.style import set_range
from lqlms.ui.controls import control_for
from lqlms.ui.standings import Row, footnotes, own_row, pinned_row, reference_row, standings_table, theory_key
from lqlms.ui.turns import LEAST_SECONDS, seconds_to_spare
from lqlms.ui.view import View
from lqlms.ui.widgets import Equation, Text, pane

_GRID = (Path(__file__).parent / "assets" / "explore.css").read_text(encoding="utf-8")


class Frame(NamedTuple):
    experiment: Experiment
    window: tuple[int, int]
    trial: Trial
    own: Row
    others: list[Row] | None  # None while they are still to come


class Explore(View):
    """The paper's figure, live."""

    title, slug = "Explore", "explore"
    follows = ("experiment", "pinned")

    compare = param.Selector(
        default="floor",
        objects={"Equal floor": "floor", "Equal μ": "step", "Off": "none"},
        label="Comparison",
        doc="How the steps of the paper's three rules are chosen.",
    )
    theory = param.Boolean(True, label="Show theory")
    close_up: Any = Count(
        0, bounds=(0, None), softbounds=(0, 8000), label="From", doc="The close-up's first iteration."
    )

    def build(self) -> Any:
        self.plots = plots = Stack()
        self._frame: Frame | None = None
        self._rows: list[Row] = []
        self._zoom: tuple[int, int, int] | None = None  # the run's length, and the stretch of it on screen
        self._equation = Equation(height=48, margin=0)
        self._notice, self._table, self._state = (
            Text(margin=0),
            Text(margin=0),
            Text(margin=(4, 10), height=110),
        )
        self._footnotes = Text(margin=(0, 10, 6, 66))
        self._table.on_click(self._toggle_pin)
        self._close_up = control_for(self, "close_up", margin=(14, 10, 0, 10))
        self._close_up.slider.note = "Or click the plot above"
        for plot in plots.learning, plots.trajectories, plots.updates:
            plot.figure.on_event("rangesupdate", self._zoomed)
        plots.updates.figure.on_event("tap", self._move_close_up)

        return self._arrange()

    def _arrange(self) -> pn.Column:
        def column(*parts: Any, **options: Any) -> pn.Column:
            return pn.Column(*parts, **{"sizing_mode": "stretch_width", "margin": 0} | options)

        def flexible(width: int, height: int, *parts: Any) -> pn.Column:
            styles = {"flex": f"1 1 {width}px", "min-width": "0"}
            return pn.Column(*parts, styles=styles, min_height=height, margin=(0, 10))

        plots = self.plots
        compare = control_for(self, "compare", margin=(22, 10, 0, 10))
        options = column(compare, control_for(self, "theory", margin=(0, 10)), self._state)
        grid = column(
            *(pane(plots.learning.figure), options),
            *(pane(plots.trajectories.figure), pane(plots.weights.figure)),
            *(pane(plots.updates.figure), pane(plots.totals.figure)),
            *(pane(plots.close_up.figure), self._close_up),
            stylesheets=[_GRID],
        )
        words, table = (
            flexible(400, 100, self._equation, self._notice),
            flexible(470, 100, self._table),
        )
        top = pn.FlexBox(words, table, sizing_mode="stretch_width")
        return column(top, grid, self._footnotes, styles={"container-type": "inline-size"})

    def start(self) -> None:
        """The paper's figure is quick and shared by all visitors, so it goes out with the page."""
        experiment = self.session.experiment
        if experiment.settings == Experiment().settings and not self.session.pinned:
            self._worker.run_now(lambda progress: self.compute(experiment, progress))
        else:
            self.refresh()

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Frame]:
        zoom, size = self._zoom, experiment.iterations
        window = zoom[1:] if zoom and zoom[0] == size else (0, size)
        is_familiar = self._frame is None or _input_work(self._frame.experiment) == _input_work(experiment)
        quick = preview(experiment, seconds_to_spare() if is_familiar else LEAST_SECONDS)
        entry = run_entry(quick, progress)
        frame = Frame(
            experiment, window, replay_trial(entry.run, window, self.close_up), own_row(entry), None
        )
        yield frame
        if quick is not experiment:
            frame = frame._replace(own=own_row(run_entry(experiment, progress)))
            yield frame
        exponents = [] if self.compare == "none" else reference_exponents(experiment)
        rows = [frame.own]
        rows += [
            reference_row(run_reference(experiment, q, self.compare == "floor", progress)) for q in exponents
        ]
        rows += [pinned_row(run_entry(e, progress), i, experiment) for i, e in enumerate(self.session.pinned)]
        if self.theory:
            if quick is not experiment:
                yield frame._replace(others=rows[1:])
            rows = [_with_prediction(row, progress) for row in rows]
        yield frame._replace(own=rows[0], others=rows[1:])

    def show(self, frame: Frame) -> None:
        last, self._frame = self._frame, frame
        run, size = frame.own.entry.run, frame.experiment.iterations
        if last is None or last.experiment.iterations != size:
            self.plots.iterations.update(bounds=(0, size), min_interval=min(size, 8))
            set_range(self.plots.iterations, 0, size)
            self._close_up.slider.stops = [str(first) for first in range(0, size, max(1, size // 250))]
        if last is None or frame.trial is not last.trial:
            self.plots.show_trial(frame.trial)
        if frame.others is not None:
            self._rows = [frame.own, *frame.others]
        elif last is None or last.experiment is not frame.experiment or last.own.entry.run is not run:
            self._rows = [
                frame.own,
                *(row._replace(outdated=row.role == "reference") for row in self._rows[1:]),
            ]
        self.plots.learning.show([row.curve for row in self._rows], frame.window)
        self._table.html = standings_table(self._rows)
        self._equation.tex = run.rule.equation
        self._show_words(frame)

    def _show_words(self, frame: Frame) -> None:
        entry, trials = frame.own.entry, frame.experiment.trials
        if entry.run.trials < trials:
            self._state.html = f'<b class="small">Preview from {entry.run.trials} of {trials} trials</b>'
        else:
            self._state.html = (
                f'<p class="quiet small">Mean of {trials} trial{"s" * (trials > 1)}, ±2 standard errors. '
                f"{theory_key(self._rows)}</p>"
                '<p class="quiet small">Drag to zoom, double-click to go back.</p>'
            )
        if entry.run.diverged:
            self._notice.html = (
                f'<span class="warning" role="alert">{html.escape(entry.run.diagnosis)}</span>'
            )
        elif frame.others is None:
            self._notice.html = f'<span class="outdated">{self._sentence}</span>'
        else:
            references = [row.entry for row in frame.others if row.role == "reference"]
            self._sentence = html.escape(what_to_notice(entry, references, self.compare == "floor"))
            self._notice.html = self._sentence
        if frame.others is not None:
            self._footnotes.html = "".join(
                f'<p class="quiet small">{html.escape(n)}</p>' for n in footnotes(self._rows)
            )

    _sentence = ""

    def _toggle_pin(self, index: str) -> None:
        row = {str(i): row for i, row in enumerate(self._rows)}.get(index)
        if row is None or self._frame is None:
            return
        experiment = self._frame.experiment if row.role == "own" else row.entry.experiment
        if row.role == "pinned":
            self.session.pinned = [e for e in self.session.pinned if e.settings != experiment.settings]
        else:
            self.session.pin(experiment)

    def _zoomed(self, event: Any) -> None:
        size = self.session.experiment.iterations
        start = min(max(0, math.floor(event.x0)), size - 1)
        zoom = size, start, min(size, max(start + 1, math.ceil(event.x1)))
        if zoom != (self._zoom or (size, 0, size)):
            self._zoom = zoom
            if not start <= self.close_up < zoom[2]:
                self.close_up = start
            self.refresh()

    def _move_close_up(self, event: Any) -> None:
        self.close_up = max(0, round(event.x) - CLOSE_UP // 2)


def _input_work(experiment: Experiment) -> Any:
    """While this stays the same, most of a run's work is in the cache."""
    return experiment.scenario, type(experiment.rule), experiment.rule.settings.get("q")


def _with_prediction(row: Row, progress: Progress) -> Row:
    if row.entry.run.diverged:
        return row
    with contextlib.suppress(ValueError):  # there is no theory for this rule
        return row._replace(prediction=row.entry.experiment.predict(progress=progress))
    return row
