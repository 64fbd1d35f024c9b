"""Filtering the visitor's own recordings, or an example, under the shared sliders."""

import functools
import html
import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import panel as pn
import panel_material_ui as pmui
import param
from bokeh.models import NumeralTickFormatter

from lqlms.experiment import Experiment
from lqlms.files.writing import write_signal
from lqlms.jobs import report
from lqlms.jobs.examples import TITLES
from lqlms.jobs.fitting import run_rule
from lqlms.jobs.live import LISTENED_SECONDS, LiveFit, updates
from lqlms.jobs.result import Fit
from lqlms.jobs.tuning import needs_step
from lqlms.parameters import Progress
from lqlms.plots.fit import FitPlots
from lqlms.plots.fit_charts import Chart, charts
from lqlms.plots.style import BLUE, GREY, YOURS
from lqlms.plots.updates import UpdatePlot
from lqlms.rules import LqLMS
from lqlms.trace import Detail
from lqlms.ui.signal_picker import Request, SignalPicker
from lqlms.ui.view import View
from lqlms.ui.widgets import Text, pane, swatch

_FIGURE = '<span style="white-space:nowrap">{} <b style="font-size:17px">{}</b></span>'


class Tuned(NamedTuple):
    """Settings for the sliders."""

    request: Request
    fit: Fit


class Drawn(NamedTuple):
    fit: Fit
    charts: dict[str, Chart]
    is_judged: bool
    updates: Detail | None = None  # this and the sounds come last
    sounds: Sequence[bytes] = ()


def _sentences(texts: list[str], style: str) -> str:
    return "".join(f'<p class="{style}">{html.escape(text)}</p>' for text in texts)


class YourSignals(View):
    """Open a recording, filter it, listen, and take the result away."""

    title, slug = "Your signals", "signals"
    sidebar = ("q", "step", "taps", "rule")

    example = param.Selector(objects=list(TITLES), doc="The example that was opened last.")

    def build(self) -> Any:
        self.picker = SignalPicker(self.example, self._picked)
        self.plots, self.updates = FitPlots(), UpdatePlot()
        self.updates.figure.xaxis.formatter = NumeralTickFormatter(format="0,0")
        self.param.watch(self._follow_link, "example")
        self.fit: Fit | None = None
        self._live: tuple[Request, LiveFit] | None = None
        self._chosen: tuple[Any, ...] = ()  # the rule and length that were last put on the sliders
        # A look at the first example only borrows the sliders. A link to this view keeps its own settings.
        experiment = self.session.experiment
        self._to_choose = "all" if pn.state.loaded or experiment.settings == Experiment().settings else ""
        self._borrowed = experiment if self._to_choose else None
        self._figures, self._words, self._notes = (
            Text(margin=(6, 10)),
            Text(margin=(0, 10)),
            Text(margin=(4, 10)),
        )
        self._figures.on_click(self._choose)
        self._players = [pn.pane.Audio(width=260, height=40, margin=(0, 6), volume=70) for _ in range(2)]
        self._listening = [
            pn.Row(Text(label, width=44, margin=(10, 0, 0, 10)), player, margin=0, visible=False)
            for label, player in zip(("Before", "After"), self._players, strict=True)
        ]
        self._downloads = {
            name: pmui.FileDownload(
                label=label, filename=f"{name}.csv", callback=functools.partial(self._download, name),
                size="small", variant="outlined", margin=(4, 6), disabled=True, sx={"textTransform": "none"},
            )
            for name, label in (("cleaned", "Cleaned signal"), ("weights", "Weights"))
        }  # fmt: skip
        figures = {name: plot.figure for name, plot in self.plots.plots.items()} | {
            "updates": self.updates.figure
        }
        self._panes = panes = {name: pane(figure) for name, figure in figures.items()}
        keys = ((GREY, "before"), (YOURS, "after, with your rule"), (BLUE, "best fixed filter"))
        legend = Text(
            f'<span class="small">{" &emsp; ".join(swatch(*key) for key in keys)}</span>',
            margin=(4, 10, 0, 62),
        )
        return pn.Column(
            self.picker, self._figures, self._words,
            pn.FlexBox(*self._listening, *self._downloads.values(), sizing_mode="stretch_width"),
            legend, panes["signals"], panes["progress"],
            pn.Row(panes["impulse"], panes["frequency"], sizing_mode="stretch_width"),
            panes["input"], panes["updates"], self._notes,
            sizing_mode="stretch_width",
        )  # fmt: skip

    def _picked(self, is_new: bool) -> None:
        self._to_choose, self._borrowed = "all" if is_new else self._to_choose, None
        self.example = self.picker.source or self.example
        self.refresh()

    def _follow_link(self, _: Any) -> None:
        if self.example != self.picker.source:
            self.picker.open(self.example, is_new=False)

    def _choose(self, what: str) -> None:
        self._to_choose, self._borrowed = what, None
        self.refresh()

    def set_active(self, active: bool) -> None:
        experiment, before = self.session.experiment, self._borrowed
        if before is not None and active and not self._active:
            self._to_choose, self._borrowed = "all", experiment
        was_active = self._active
        super().set_active(active)
        if before is not None and was_active and not active:
            if (experiment.rule, experiment.taps) == self._chosen:
                self.session.change(rule=before.rule, taps=before.taps)
            else:
                self._borrowed = None

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Tuned | Drawn]:
        request, rule, taps = self.picker.request, experiment.rule, int(experiment.taps)
        if self._live is None or self._live[0] is not request:
            self._live = request, LiveFit(request.pose(progress))
        live = self._live[1]
        if self._to_choose == "all":
            yield Tuned(request, run_rule(live.setup(None, progress), LqLMS(), progress))
            return
        if self._to_choose or needs_step(rule):
            live.check_work(rule, taps)
            rule = rule.replace(mu=None) if _has_own_step(rule) else rule
            yield Tuned(request, run_rule(live.setup(taps, progress), rule, progress))
            return
        for result, is_judged in live.results(rule, taps, progress):
            yield (frame := Drawn(result, charts(result, len(live.problem.pair)), is_judged))
        yield frame._replace(updates=updates(result), sounds=live.sounds(result))

    def show(self, frame: Tuned | Drawn) -> None:
        if isinstance(frame, Tuned):
            self._apply(frame)
            return
        self.plots.show(frame.charts)
        self._show_words(frame.fit, frame.is_judged)
        if frame.updates is not None:
            self._show_extras(frame.fit, frame.updates, frame.sounds)

    def _apply(self, tuned: Tuned) -> None:
        if tuned.request is not self.picker.request or not self._active:
            return
        self._to_choose, self._chosen, before = "", (tuned.fit.rule, tuned.fit.taps), self.session.experiment
        try:
            self.session.change(rule=tuned.fit.rule, taps=tuned.fit.taps)
        except ValueError as error:
            self._status.show_problem(f"The sliders could not be set. {error}.")
            return
        if self.session.experiment is before:
            self.refresh()

    def _show_words(self, fit: Fit, is_judged: bool) -> None:
        self.fit = fit if is_judged else self.fit
        is_partial = fit.samples < len(fit.setup.problem.pair)
        figures = " &emsp; ".join(
            _FIGURE.format(html.escape(name), "…" if is_partial else value)
            for name, value in report.figures(fit).items()
        )
        buttons = '<button value="step">Choose the step for me</button>' * _has_own_step(fit.rule)
        buttons += ' <button value="all">Choose everything</button>'
        chosen = f"The sliders were set for these signals: {report.settings_text(fit)}."
        last = (
            f'<span class="quiet">{html.escape(chosen)}</span>'
            if (fit.rule, fit.taps) == self._chosen
            else buttons
        )
        self._figures.html = f'<p>{figures} <span class="quiet small">over the second half</span></p>{last}'
        if is_judged or fit.diverged:
            self._words.html = _sentences(fit.warnings or [fit.diagnosis] * fit.diverged, "warning")
            self._notes.html = _sentences(fit.notes, "quiet")
        if is_judged:
            self._panes["input"].visible = fit.job.signals == 2
            self._downloads["cleaned"].filename = f"cleaned.{'wav' if fit.setup.problem.is_sound else 'csv'}"
            for button in self._downloads.values():
                button.disabled = fit.diverged

    def _show_extras(self, fit: Fit, detail: Detail, sounds: Sequence[bytes]) -> None:
        self.updates.show(detail)
        part = f", over the first {detail.stop:,} samples" * (detail.stop < fit.samples)
        self.updates.figure.title.text = f"Which coefficient got updated{part}"
        for index, (row, player) in enumerate(zip(self._listening, self._players, strict=True)):
            row.visible = bool(sounds)
            player.object = sounds[index] if index < len(sounds) else None
        if sounds and fit.samples > LISTENED_SECONDS * (fit.rate or 0):
            self._notes.html += _sentences([f"The players hold the last {LISTENED_SECONDS} s."], "quiet")

    def _download(self, name: str) -> io.BytesIO:
        file = io.BytesIO()
        if self.fit is not None and not self.fit.diverged:
            stream = self.fit.cleaned_stream() if name == "cleaned" else self.fit.weights_stream()
            if note := write_signal(file, self._downloads[name].filename, stream):
                self._words.html += _sentences([note], "warning")
        file.seek(0)
        return file


def _has_own_step(rule: Any) -> bool:
    """Whether the rule's step can be left out, to be chosen."""
    return "mu" in rule.settings and type(rule).param.mu.allow_None
