"""The present experiment at chosen word lengths, beside floating point."""

import io
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import panel as pn
import panel_material_ui as pmui
import param

from lqlms.comparison import Entry, decibels, run_entry
from lqlms.experiment import Experiment
from lqlms.fixed_point import FixedPoint, Word
from lqlms.limits import preview
from lqlms.parameters import Count, Progress
from lqlms.plots.learning import COLUMNS, Curve, LearningPlot
from lqlms.plots.style import BLUE, YOURS
from lqlms.plots.trajectories import TrajectoryPlot
from lqlms.plots.word_length import WordLengthPlot
from lqlms.trace import Detail
from lqlms.ui.controls import control_for
from lqlms.ui.view import View
from lqlms.ui.widgets import Text, pane, swatch, table, warning
from lqlms.word_length import (
    WORD_LENGTHS,
    Symptoms,
    first_trial_vectors,
    fitted_ranges,
    floors_by_word_length,
    symptoms,
)

NEGLIGIBLE_DB = 0.5
MOST_EXPORTED_WEIGHTS = 500_000
_FILL = {"sizing_mode": "stretch_width", "margin": 0}
_DECLARED = FixedPoint.param


def _range(label: str, powers: range) -> param.Selector:
    sizes = {f"±{2**n}" if n >= 0 else f"±1/{2**-n}": 2.0**n for n in powers}
    return param.Selector(default=0.0, objects={"Fitted": 0.0} | sizes, label=label)


class Comparison(NamedTuple):
    experiment: Experiment  # its rule is the FixedPoint
    fixed: Entry
    floating: Entry
    detail: Detail
    symptoms: Symptoms


class Sweep(NamedTuple):
    floors: dict[str, np.ndarray]
    floating: float


class Frame(NamedTuple):
    comparison: Comparison
    sweep: Sweep | None  # None while it is still to come


class FixedPointView(View):
    """Stalling, bias and saturation, and the vectors for a port."""

    title, slug = "Fixed point", "fixed-point"

    weight_bits = Count(6, bounds=(2, 32), label="Weight bits", doc=_DECLARED.weight_bits.doc)
    data_bits = Count(16, bounds=(2, 32), label="Data bits", doc=_DECLARED.data_bits.doc)
    rounding = param.Selector(objects=dict(_DECLARED.rounding.get_range()), label="Low bits")
    weight_range = _range("Weight range", range(-5, 7))
    data_range = _range("Data range", range(-3, 16))

    def build(self) -> Any:
        self.learning_plot = LearningPlot(legend=False, height=250)
        self.trajectory_plot = TrajectoryPlot(x_range=self.learning_plot.figure.x_range, height=200)
        self.word_length_plot = WordLengthPlot(height=250)
        self._words, self._table, self._footnote = (Text(min_height=62, margin=(6, 10)) for _ in range(3))
        self._sliders = {name: control_for(self, name) for name in ("weight_bits", "data_bits")}
        self._shown: Comparison | None = None
        self._sweep: tuple[Any, Sweep] | None = None
        choices = [
            control_for(self, name, margin=(12, 6, 6, 6))
            for name in ("rounding", "weight_range", "data_range")
        ]
        self._download = pmui.FileDownload(
            callback=self._vectors, filename="lqlms-vectors.zip", label="Download vectors",
            size="small", disabled=True, margin=(6, 10),
        )  # fmt: skip

        def wrapping(*parts: tuple[int, Any]) -> pn.Row:
            columns = (
                pn.Column(part, styles={"min-width": f"min({width}px, 100%)"}, **_FILL)
                for width, part in parts
            )
            return pn.Row(*columns, styles={"flex-wrap": "wrap"}, **_FILL)

        return pn.Column(
            wrapping(*((230, slider) for slider in self._sliders.values()), (400, pn.Row(*choices, **_FILL))),
            wrapping((400, self._words), (480, self._table)),
            wrapping((460, pane(self.learning_plot.figure)), (400, pane(self.word_length_plot.figure))),
            pane(self.trajectory_plot.figure),
            pn.Row(self._download, self._footnote, sizing_mode="stretch_width"),
            sizing_mode="stretch_width",
        )

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Frame]:
        if not FixedPoint.supports(experiment.rule):
            raise ValueError(f"Fixed point runs the Lq family and LMS; the rule is {experiment.rule.label}.")
        ranges = {name: getattr(self, name) or size for name, size in fitted_ranges(experiment).items()}
        words = {name: getattr(self, name) for name in ("weight_bits", "data_bits", "rounding")}
        rule, quick = FixedPoint(experiment.rule, **ranges, **words), preview(experiment, 0.01)
        key = quick.settings, ranges, words["data_bits"]
        sweep = self._sweep[1] if self._sweep and self._sweep[0] == key else None
        fixed, floating = _runs(quick, rule, progress)
        target = experiment.replace(rule=rule)
        detail = fixed.run.trace.detail(columns=COLUMNS)
        comparison = Comparison(target, fixed, floating, detail, symptoms(target, fixed.run, floating.run))
        yield Frame(comparison, sweep)
        if quick is not experiment:
            fixed, floating = _runs(experiment, rule, progress)
            comparison = comparison._replace(fixed=fixed, floating=floating)
            yield Frame(comparison, sweep)
        if sweep is None and not floating.trouble:
            floors = {
                kind: floors_by_word_length(
                    quick.replace(rule=rule.replace(rounding=kind)), progress=progress
                )
                for kind in _DECLARED.rounding.objects
            }
            self._sweep = key, Sweep(floors, run_entry(quick).run.floor)
            yield Frame(comparison, self._sweep[1])

    def show(self, frame: Frame) -> None:
        last, now = self._shown, frame.comparison
        rule, self._shown, self._download.disabled = now.experiment.rule, now, False
        if now.floating.trouble:
            self.word_length_plot.show_no_reference()
        elif frame.sweep:
            self.word_length_plot.show(WORD_LENGTHS, *frame.sweep, rule.weight_bits, rule.rounding)
        self.word_length_plot.fade(frame.sweep is None and not now.floating.trouble)
        if last is now:
            return
        fixed = Curve("Fixed point", YOURS, now.fixed.run.excess_mse, bold=True)
        self.learning_plot.show([fixed, Curve("Floating point", BLUE, now.floating.run.excess_mse)])
        if last is None or last.detail is not now.detail:
            self.trajectory_plot.show(now.detail, now.experiment.scenario.true_weights(now.detail.iterations))
        self._sliders["weight_bits"].slider.note = _describe_word(rule.weight_word)
        self._sliders["data_bits"].slider.note = _describe_word(rule.data_word)
        self._words.html, self._table.html = _describe(now), _table(now)
        self._footnote.html = _footnote(now)

    def _vectors(self) -> io.BytesIO:
        assert self._shown is not None
        file, experiment = io.BytesIO(), self._shown.experiment
        first_trial_vectors(experiment, _export_spacing(experiment)).save(file)
        file.seek(0)
        return file


def _runs(experiment: Experiment, rule: FixedPoint, progress: Progress) -> tuple[Entry, Entry]:
    return run_entry(experiment.replace(rule=rule), progress), run_entry(experiment, progress)


def _export_spacing(experiment: Experiment) -> int:
    return math.ceil(experiment.iterations * experiment.taps / MOST_EXPORTED_WEIGHTS)


def _describe_word(word: Word) -> str:
    return f"±{word.limit:g} in steps of {word.place:.3g}"


def _footnote(now: Comparison) -> str:
    spacing, done, trials = _export_spacing(now.experiment), now.fixed.run.trials, now.experiment.trials
    state = f"<b>Preview from {done} of {trials} trials.</b> " if done < trials else ""
    rows = "" if spacing == 1 else f", with the weights every {spacing} samples"
    return (
        f'<p class="quiet small">{state}The download holds the first trial as integers{rows}, for checking '
        "a C or HDL port. Idle updates and bias are that trial’s, over its last eighth.</p>"
    )


def _floor(entry: Entry, trouble: str) -> str:
    return warning(trouble) if trouble else decibels(entry.run.floor)


def _table(now: Comparison) -> str:
    found = now.symptoms
    fixed = _floor(now.fixed, "diverged" if found.diagnosis else now.fixed.trouble)
    floating = _floor(now.floating, now.floating.trouble)
    bias = "–" if now.floating.trouble else f"{found.bias:+.1f}".replace("-", "−")
    header = [
        "Curve",
        "Floor",
        '<span title="Samples on which no weight moved">Idle updates</span>',
        '<span title="Mean weight less floating point’s, in steps of the last bit">Bias (steps)</span>',
        '<span title="Words clipped in the first trial">Saturations</span>',
    ]
    rows = [
        [
            swatch(YOURS, "Fixed point"),
            fixed,
            f"{found.idle:.0%}",
            bias,
            f"{sum(found.saturations.values()):,}",
        ],
        [swatch(BLUE, "Floating point"), floating, "", "", ""],
    ]
    return table(header, rows)


def _describe(now: Comparison) -> str:
    rule, found = now.experiment.rule, now.symptoms
    if now.floating.trouble:
        return warning(f"Floating point itself fails here. {now.floating.diagnosis}")
    fixed, floating = now.fixed.run.floor, now.floating.run.floor
    loss = 10 * math.log10(max(fixed, 1e-300) / max(floating, 1e-300))
    cost = f"The floor is {loss:.1f} dB higher." if floating > 1e-20 else "The floor is no longer zero."
    kind, count = max(found.saturations.items(), key=lambda item: item[1])
    drifts = rule.rounding == "floor" and found.bias < -0.5
    if drifts and loss > NEGLIGIBLE_DB and (kind == "weights" or not count):
        return (
            "<b>Bias.</b> Truncation takes half a step off the average update, so the weights sit "
            f"{-found.bias:.1f} steps too low. {cost} Rounding cures it."
        )
    if found.diagnosis or (loss > NEGLIGIBLE_DB and count > now.experiment.iterations / 1000):
        wider = "weight" if kind == "weights" else "data"
        return (
            f"<b>Saturation.</b> The {kind} hit the end of the range {count:,} times. {cost} Widen the "
            f"{wider} range."
        )
    if now.fixed.trouble:
        return warning(now.fixed.diagnosis)
    if abs(loss) <= NEGLIGIBLE_DB:
        return (
            f"<b>These words are long enough:</b> the floor is within {NEGLIGIBLE_DB} dB of floating point. "
            "Shorten the weights to see stalling, or truncate to see bias."
        )
    if loss < 0:
        return (
            f"<b>The floor is {-loss:.1f} dB lower here.</b> Rounding drops {found.idle:.0%} of the "
            "updates, and with them some rattle. Do not count on it: a dropped update also cannot correct "
            "or track."
        )
    if found.idle > 0.5:
        return (
            f"<b>Stalling.</b> {found.idle:.0%} of the updates are too small to change the last bit, so "
            f"the weights stop short. {cost} More bits or a larger step get them moving."
        )
    return f"<b>Rounding noise.</b> The weights keep moving, but every rounded word adds an error. {cost}"
