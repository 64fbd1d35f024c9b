"""The error bowl: steepest descent, LMS and the Lq rule from the same start."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import panel as pn
import param

from lqlms.comparison import decibels
from lqlms.experiment import Experiment
from lqlms.parameters import Progress, Real
from lqlms.plots.surface import COLOURS, LOWEST, REACH, HeightPlot, SurfacePlot
from lqlms.theory.bowl import ITERATIONS, TRIALS, TRUTH, Path, Race, race
from lqlms.ui.controls import control_for
from lqlms.ui.two_weights import TwoWeightView, side_by_side
from lqlms.ui.widgets import Text, swatch, table, warning

_NOTE = (
    '<p class="quiet small">Click or drag in the bowl to move the start. The bowl shows one trial of '
    f"{TRIALS}. The Lq rule is the bare equation at the comparable step μ·tr(R) = 2μ. With two taps, a "
    "near-silent input can throw it far.</p>"
)


def _start(tap: int, default: float) -> Real:
    centre = float(TRUTH[tap])
    return Real(default, bounds=(centre - REACH, centre + REACH), label=f"Start w{'₀₁'[tap]}")


class Surface(TwoWeightView):
    """Three ways down the bowl of two weights."""

    title, slug = "Performance surface", "surface"

    mu = Real(
        0.05, bounds=(1e-4, 10), softbounds=(0.005, 2.5), log=True, label="Step size μ",
        doc="Of steepest descent and LMS.",
    )  # fmt: skip
    spread = Real(
        5.0, bounds=(1, 1000), softbounds=(1, 100), log=True, label="Eigenvalue spread",
        doc="λ_max/λ_min. It grows as neighbouring samples become alike.",
    )  # fmt: skip
    noise_variance = Real(0.1, bounds=(0, 10), softbounds=(1e-3, 1), log=True, label="Noise variance")
    start0, start1 = _start(0, -0.8), _start(1, 0.3)
    descent = param.Boolean(True, label="Descent")
    lms = param.Boolean(True, label="LMS")
    lq = param.Boolean(True, label="Lq rule")

    def build(self) -> Any:
        self.surface_plot, self.height_plot = SurfacePlot(), HeightPlot(height=270)
        self._words, self._table = (
            Text(min_height=44, max_width=980, margin=(6, 10, 2, 10)),
            Text(margin=(2, 10)),
        )
        self._step = control_for(self, "mu")
        bowl = pn.Column(
            self.draggable(self.surface_plot, "start0", "start1"),
            side_by_side(control_for(self, "start0"), control_for(self, "start1")),
            pn.Row(*(control_for(self, name, margin=(0, 10)) for name in reversed(COLOURS)), margin=0),
            width=505, margin=0,
        )  # fmt: skip
        beside = pn.Column(
            self._step,
            side_by_side(control_for(self, "spread"), control_for(self, "noise_variance")),
            pn.pane.Bokeh(self.height_plot.figure, sizing_mode="stretch_width", margin=(8, 0, 0, 0)),
            self._table,
            Text(_NOTE, margin=(6, 10)),
            styles={"min-width": "min(440px, 100%)"}, sizing_mode="stretch_width", max_width=700, margin=0,
        )  # fmt: skip
        return pn.Column(
            self.exponent_control(),
            self._words,
            pn.Row(bowl, beside, styles={"flex-wrap": "wrap"}, sizing_mode="stretch_width"),
            sizing_mode="stretch_width",
        )

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Race]:
        yield race(self.mu, self.spread, (self.start0, self.start1), self.q, self.noise_variance)

    def show(self, frame: Race) -> None:
        shown = [name for name in COLOURS if getattr(self, name)]
        self.surface_plot.show(frame, shown)
        self.height_plot.show(frame, shown)
        limit = f"{frame.step_limit:.3g}"
        self._step.slider.param.update(limit=limit, note=f"Steepest descent is stable below 2/λmax = {limit}")
        header = ["Path", "μ", "Iterations to fall 20 dB", "Height at the end"]
        self._table.html = table(header, [_cells(getattr(frame, n), COLOURS[n]) for n in reversed(COLOURS)])
        self._words.html = _describe(frame)


def _cells(path: Path, colour: str) -> list[str]:
    arrival = "–" if path.arrival is None else str(path.arrival)
    floor = f"below {decibels(LOWEST)}" if path.floor < LOWEST else decibels(path.floor)
    if path.diverged:
        count = "" if path.diverged == 1 else f" in {round(path.diverged * TRIALS)} of {TRIALS}"
        failed = warning(f"diverged{count}")
        floor = failed if path.diverged >= 0.5 else f"{floor}, {failed}"
    return [swatch(colour, path.label), f"{path.mu:.3g}", arrival, floor]


def _describe(result: Race) -> str:
    descent, lms, limit = result.descent, result.lms, result.step_limit
    bound = f"2/λ<sub>max</sub> = {limit:.3g}"
    if descent.diverged:
        return (
            f"<b>The step has reached {bound}.</b> Each step now overshoots the steep direction by at "
            "least as much as it corrects, so even steepest descent never settles."
        )
    if descent.mu > limit / 2:
        return (
            f"<b>Steepest descent zigzags.</b> Above 1/λ<sub>max</sub> = {limit / 2:.3g} it overshoots the "
            f"steep direction at every step, yet it converges until μ reaches {bound}."
        )
    if lms.diverged or lms.floor > max(lms.heights[0], 1):
        return (
            "<b>LMS is unstable long before steepest descent.</b> It takes its gradient from one sample, "
            f"and a loud one throws it up the far wall. The true gradient would be safe up to {bound}."
        )
    if descent.heights[0] < LOWEST:
        return "<b>At the optimum</b> the true gradient is zero. One noisy sample’s is not, so LMS rattles."
    if descent.arrival is None:
        cure = "Raise the step" + " or lower the spread" * (result.bowl.spread > 1)
        return (
            "<b>Too slow.</b> Along the shallow direction each step removes only μλ<sub>min</sub> = "
            f"{100 * descent.mu * result.bowl.modes[0][0]:.2g}% of the distance, and {ITERATIONS} "
            f"iterations are not enough. {cure}."
        )
    if lms.floor < LOWEST:
        return (
            "<b>Hardly any rattle.</b> Near the optimum only noise moves LMS, and there is too little to see."
        )
    shallow, steep = np.abs(result.bowl.modes[1] @ (descent.weights[0] - TRUTH))
    straight = result.bowl.spread == 1 or min(shallow, steep) < 0.1 * max(shallow, steep)
    route = "heads straight in" if straight else "drops down the steep wall, then creeps along the valley"
    return (
        f"<b>Speed costs accuracy.</b> Steepest descent {route}, falling 20 dB in {descent.arrival} "
        f"iterations. LMS follows it on average but rattles at a height of {decibels(lms.floor)}: a larger "
        "step arrives sooner and rattles more."
    )
