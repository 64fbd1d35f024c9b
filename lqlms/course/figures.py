"""The course's figures: parts of the app's views cut to fit a cell, and a few of its own."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import panel as pn
from bokeh.models import Legend, PrintfTickFormatter, Range1d
from numpy.typing import ArrayLike

from lqlms.course.call import telephone_call
from lqlms.experiment import Experiment
from lqlms.filtering import Result, adapt, direction
from lqlms.jobs.examples import SPEECH_RATE
from lqlms.parameters import Progress, Real
from lqlms.plots.sketch import Sketch
from lqlms.plots.style import BLUE, GREY, INK, PALETTE, YOURS, new_figure, set_range
from lqlms.rules import LqLMS
from lqlms.rules.lq import format_exponent
from lqlms.ui.geometry import Geometry
from lqlms.ui.notebook import in_cell, pane
from lqlms.ui.surface import Surface
from lqlms.ui.view import View
from lqlms.ui.widgets import Text, swatch, warning


def plot(x: ArrayLike, curves: Mapping[str, ArrayLike], x_label: str, y_label: str, log: str = "") -> Any:
    """Labelled curves against `x`, with gaps at NaNs. `log` names logarithmic axes: "x", "y" or "xy"."""
    scales = {f"{axis}_axis_type": "log" for axis in log}
    figure, x = new_figure("", x_label, y_label, height=260, **scales), np.asarray(x, float)
    figure.add_layout(Legend(background_fill_alpha=0, location="top"), "right")
    for index, (label, values) in enumerate(curves.items()):
        style = {"color": PALETTE[index % len(PALETTE)], "legend_label": label}
        figure.line(x, np.asarray(values, float), line_width=2, **style)
        if len(x) <= 24:
            figure.scatter(x, np.asarray(values, float), size=6, **style)
    figure.legend.update(border_line_alpha=0, label_text_font_size="12px")
    for axis in log:
        values = x if axis == "x" else np.concatenate([*curves.values()])
        _label_plainly(getattr(figure, f"{axis}axis")[0], values)
    return in_cell(pane(figure))


def _label_plainly(axis: Any, values: np.ndarray) -> None:
    """Ticks at 1, 2 and 5 for a short logarithmic axis, which Bokeh would tick evenly."""
    decades = np.log10(values[np.isfinite(values) & (values > 0)])
    if len(decades) and np.ptp(decades) < 3:
        powers = range(math.floor(decades.min()), math.ceil(decades.max()) + 1)
        ticks = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
        axis.update(ticker=ticks, formatter=PrintfTickFormatter(format="%f"))


def table(values: ArrayLike, rows: Sequence[str], columns: Sequence[str]) -> Any:
    """Labelled numbers, to three significant digits."""
    frame = pd.DataFrame(
        values,
        index=[row.replace("inf", "∞").replace(" ", "\N{NO-BREAK SPACE}") for row in rows],
        columns=columns,
    )
    frame = frame.rename(columns=lambda column: column.replace("inf", "∞"))
    return frame.map(lambda value: f"{float(f'{value:.3g}') + 0:,g}".replace("-", "−"))


def _beside(left: Any, *right: Any) -> pn.FlexBox:
    """Two columns, the second of which goes underneath in a narrow cell."""
    rest = pn.Column(*right, styles={"flex": "1 1 300px", "min-width": "0"}, margin=0)
    return pn.FlexBox(left, rest, sizing_mode="stretch_width")


class Bowl(Surface):
    """The performance surface without the Lq rule, which the first notebook has yet to meet."""

    def __init__(self, *session: Any, **settings: Any) -> None:
        super().__init__(*session, lq=False, **settings)

    def build(self) -> Any:
        super().build()
        self.height_plot.figure.title.text = "Height (median of many trials)"
        bowl = pn.pane.Bokeh(self.surface_plot.figure, margin=0)
        return _beside(bowl, pane(self.height_plot.figure), *[self._words] * self.lms)


class OneStep(Geometry):
    """The ball and the line."""

    def build(self) -> Any:
        super().build()
        return _beside(pn.pane.Bokeh(self.step_plot.figure, margin=0), self._step_words)


class ManySteps(Geometry):
    """A run of two weights, a sample at a time."""

    def build(self) -> Any:
        super().build()
        return _beside(pn.pane.Bokeh(self.walk_plot.figure, margin=0), self._walk_words)


class Contest(View):
    """The steps of the whole family on one delay line, all measured in one norm."""

    p = Real(1.5, bounds=(1, math.inf), label="Ruler p", doc="The norm in which steps are measured.")

    LINE = np.array([0.9, -1.6, 0.4, 2.0, -0.7, 0.2, -1.2, 0.6])
    _PLACES = np.linspace(0, 1, 101)  # q is drawn at 1 − 1/q, which brings ∞ into the picture

    def build(self) -> Any:
        ranges = {"x_range": Range1d(-0.6, len(self.LINE) - 0.4), "y_range": Range1d(-0.3, 0.55)}
        bars = new_figure("The step, tap by tap (grey: X/8)", "Tap", "Change of weight", height=260, **ranges)
        ranges = {"x_range": Range1d(-0.03, 1.03), "y_range": Range1d(0, 1)}
        sizes = new_figure("Size of each rule's step", "Exponent q", "Size, by ruler p", height=260, **ranges)
        ticks = {round(1 - 1 / q, 3): format_exponent(q) for q in (1, 1.25, 1.5, 2, 3, 5, 10, math.inf)}
        sizes.xaxis[0].update(ticker=list(ticks), major_label_overrides=ticks)
        self._bars, self._sizes, self._words = Sketch(bars, "step"), Sketch(sizes, "sizes"), Text()
        self._steps = [direction(self.LINE, 1 / (1 - at) if at < 1 else math.inf) for at in self._PLACES]
        return pn.Column(pn.Row(pane(bars), pane(sizes), sizing_mode="stretch_width"), self._words)

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[float]:
        yield experiment.rule.q

    def show(self, frame: float) -> None:
        step, dual = direction(self.LINE, frame), LqLMS(q=self.p).p
        size, bound = np.linalg.norm(step, self.p), 1 / np.linalg.norm(self.LINE, dual)
        sizes = np.linalg.norm(self._steps, self.p, axis=1)
        spread = float(np.ptp(sizes))
        with self._bars.redrawn():
            for heights, width, colour, alpha in (self.LINE / 8, 0.4, GREY, 0.3), (step, 0.2, YOURS, 1):
                for tap, height in enumerate(heights):
                    left, right = tap - width, tap + width
                    self._bars.area([(left, 0), (left, height), (right, height), (right, 0)], colour, alpha)
        with self._sizes.redrawn():
            self._sizes.line([(-1, bound), (2, bound)], BLUE, dash="dashed")
            self._sizes.text((0.5, bound - 0.03 * spread), "Hölder's bound", BLUE, "top_center")
            self._sizes.line(np.column_stack([self._PLACES, sizes]), INK, 2)
            self._sizes.mark((1 - 1 / frame, size), YOURS, 12)
        set_range(
            self._sizes.figure.y_range, float(bound - 0.18 * spread), float(sizes.max() + 0.05 * spread)
        )
        verdict = "<b>It touches the bound.</b>" if size < bound * (1 + 1e-6) else "Some other q does better."
        self._words.html = (
            f"Measured with p = {format_exponent(self.p)}, the step of q = {format_exponent(frame)} has size "
            f"{size:.4f}, and no step that removes the error can be below {bound:.4f}. {verdict}"
        )


class Heard(NamedTuple):
    result: Result
    erle: float


class Listen(View):
    """The call's level before and after the canceller, and both as sound."""

    _KEY = "Grey: at the microphone. Orange: after cancelling."
    _FRAME = 160  # samples, or 20 ms

    def build(self) -> Any:
        self._call = telephone_call()
        ranges = {"x_range": Range1d(0, len(self._call.mic) / SPEECH_RATE), "y_range": Range1d(-80, 0)}
        self._levels = Sketch(new_figure(self._KEY, "Time (s)", "Level (dB)", height=240, **ranges), "levels")
        self._words = Text(min_height=40, margin=(4, 10, 0, 66))
        before, self._after = (pn.pane.Audio(sample_rate=SPEECH_RATE, width=270, height=40) for _ in range(2))
        before.object = self._sound(self._call.mic)
        players = (
            pn.Column(Text(swatch(colour, label), width=270, margin=(0, 10)), player)
            for colour, label, player in (
                (GREY, "Microphone", before),
                (YOURS, "After cancelling", self._after),
            )
        )
        listening = pn.FlexBox(*players, sizing_mode="stretch_width", margin=(0, 0, 0, 56))
        return pn.Column(pane(self._levels.figure), self._words, listening, sizing_mode="stretch_width")

    def _sound(self, signal: np.ndarray) -> np.ndarray:
        """At one gain for both players, and clipped so that a burst is no louder than the echo's peak."""
        scaled = np.nan_to_num(signal) / np.abs(self._call.mic).max()
        return (10_000 * np.clip(scaled, -1, 1)).astype(np.int16)

    def _level(self, signal: np.ndarray) -> np.ndarray:
        frames = signal[: len(signal) // self._FRAME * self._FRAME].reshape(-1, self._FRAME)
        power = np.mean(np.clip(frames, -10, 10) ** 2, axis=1)
        times = (np.arange(len(frames)) + 0.5) * self._FRAME / SPEECH_RATE
        return np.column_stack([times, 10 * np.log10(power + 1e-12)])

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Heard]:
        call, rule, taps = self._call, experiment.rule, experiment.taps
        yield Heard(adapt(rule, call.far, call.mic, taps, warn=False), call.erle(rule, taps))

    def show(self, frame: Heard) -> None:
        result, before = frame.result, self._level(self._call.mic)
        with self._levels.redrawn():
            self._levels.area([(0, -90), *before, (before[-1, 0], -90)], GREY, 0.4)
            self._levels.line(self._level(result.error), YOURS, 1.6, name="after")
        self._after.object = self._sound(np.zeros(1) if result.diverged else result.error)
        if result.diverged:
            self._words.html = warning(f"Diverged. {result.diagnosis}")
        else:
            self._words.html = (
                f"ERLE over the second half: <b>{frame.erle:.1f} dB</b>. The speech is synthetic."
            )
