"""Why the family's step is the smallest: a ball, a line, and where they touch."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import panel as pn
import panel_material_ui as pmui

from lqlms.experiment import Experiment
from lqlms.parameters import Count, Progress, Real
from lqlms.plots.geometry import REACH, StepPlot, WalkPlot
from lqlms.theory.geometry import RUN_NOISE, RUN_SAMPLES, TRUTH, Projection, Walk, project, walk
from lqlms.ui.controls import control_for
from lqlms.ui.two_weights import TwoWeightView, side_by_side
from lqlms.ui.widgets import Text

PLAY_MILLISECONDS = 700
LAST = RUN_SAMPLES - 1


class Frame(NamedTuple):
    step: Projection
    growth: float
    walk: Walk
    mu: float
    sample: int


class Geometry(TwoWeightView):
    """One step that can be dragged, beside a run that can be played."""

    title, slug = "Geometry", "geometry"

    x0 = Real(1.4, bounds=(-REACH, REACH), label="Input x₀", doc="The newest sample.")
    x1 = Real(0.7, bounds=(-REACH, REACH), label="Input x₁", doc="The sample before it.")
    error = Real(1.5, bounds=(-3, 3), label="Error e", doc="The error that the step removes.")
    growth = Real(1.0, bounds=(0, 1), label="Ball size", doc="As a share of the size at which it touches.")
    mu = Real(0.7, bounds=(0, 2.5), label="Step size μ", doc="The share of the way to the line.")
    sample: Any = Count(0, bounds=(0, LAST), label="Sample", doc="The step of the run on show.")
    seed = Count(14, bounds=(0, 2**31), doc="Picks the run's input and noise.")

    def build(self) -> Any:
        self.step_plot, self.walk_plot = StepPlot(), WalkPlot()
        self._step_words, self._walk_words = (Text(min_height=86, margin=(4, 10, 0, 10)) for _ in range(2))
        self._timer: Any = None
        self._keys: list[Any] = [None, None]
        self._play = _button("Play", self._toggle_play, variant="contained")
        buttons = (
            self._play,
            _button("Back", lambda: self._move(-1)),
            _button("Step", lambda: self._move(1)),
            _button("New run", lambda: self.param.update(seed=(self.seed + 1) % 2**31, sample=0)),
        )

        def sliders(*names: str) -> pn.Row:
            return side_by_side(*(control_for(self, name) for name in names))

        one_step = self.draggable(self.step_plot, "x0", "x1"), sliders("x0", "x1"), sliders("error", "growth")
        run = pn.pane.Bokeh(self.walk_plot.figure, margin=0), side_by_side(*buttons), sliders("sample", "mu")
        return pn.Column(
            self.exponent_control(),
            pn.FlexBox(
                pn.Column(self._step_words, *one_step, width=470, margin=(0, 16, 12, 0)),
                pn.Column(self._walk_words, *run, width=470, margin=0),
                sizing_mode="stretch_width",
            ),
            sizing_mode="stretch_width",
        )

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Frame]:
        q, mu = self.q, self.mu
        yield Frame(
            project((self.x0, self.x1), self.error, q), self.growth, walk(q, mu, self.seed), mu, self.sample
        )

    def show(self, frame: Frame) -> None:
        step, run = frame.step, frame.walk
        keys = [(step.q, *step.x, step.error, frame.growth), (run.q, run.path.tobytes(), frame.sample)]
        if keys[0] != self._keys[0]:
            self.step_plot.show(step, frame.growth)
            self._step_words.html = (
                f"<p><b>One step.</b> {_describe_step(step, frame.growth)}</p>{_readout(step)}"
            )
        if keys[1] != self._keys[1]:
            self.walk_plot.show(run, frame.sample)
            self._walk_words.html = (
                f"<p><b>A real run.</b> {_describe_walk(run, frame.mu, frame.sample)}</p>{_RUN_NOTE}"
            )
        self._keys = keys

    def set_active(self, active: bool) -> None:
        if not active:
            self._pause()
        super().set_active(active)

    def _toggle_play(self) -> None:
        if self._timer:
            self._pause()
            return
        self.sample = (self.sample + 1) % RUN_SAMPLES
        self._timer, self._play.label = (
            pn.state.add_periodic_callback(self._advance, PLAY_MILLISECONDS),
            "Pause",
        )

    def _advance(self) -> None:
        self.sample = min(self.sample + 1, LAST)
        if self.sample == LAST:
            self._pause()

    def _pause(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer, self._play.label = None, "Play"

    def _move(self, samples: int) -> None:
        self._pause()
        self.sample = min(max(self.sample + samples, 0), LAST)


def _button(label: str, action: Any, variant: str = "outlined") -> pmui.Button:
    options = {"size": "small", "width": 92, "margin": (10, 0, 12, 10), "sx": {"textTransform": "none"}}
    return pmui.Button(label=label, variant=variant, on_click=lambda _: action(), **options)


_RUN_NOTE = (
    f'<p class="quiet small">Bare equation, white input, noise of size {RUN_NOISE}. Earlier lines fade.</p>'
)


def _number(value: float) -> str:
    return f"{value + 0.0:.3g}".replace("-", "−")


def _readout(step: Projection) -> str:
    change = ", ".join(map(_number, step.touch))
    size = f", of size |e|/‖X‖<sub>q</sub> = {_number(step.radius)}" * bool(step.x.any())
    return f'<p class="quiet small">ΔW = ({change}){size}. Drag the input, or slide q.</p>'


def _describe_step(step: Projection, growth: float) -> str:
    if not step.x.any():
        return "With no input, no change of the weights alters the error. There is no line, and no update."
    if not step.error:
        return "The error is already zero: the line passes through the present weights, and nothing moves."
    if growth < 1:
        return (
            "The ball holds every step up to a given size. None of them removes the error yet: let it grow."
        )
    if np.abs(step.touch).max() > REACH:
        return (
            "A short input puts the line far away, so the step is huge. That is why quiet passages need a "
            "guard."
        )
    sizes = np.abs(step.x)
    if step.q == math.inf and sizes[0] == sizes[1]:
        return (
            "The two samples tie, so a whole edge of the diamond touches. Either corner will do; one is "
            "drawn at random."
        )
    if step.q == math.inf:
        return (
            "At q = ∞ the ball is a diamond, and it meets the line at a corner. "
            f"So only w{'₀₁'[sizes.argmax()]}, the weight with the larger input, moves."
        )
    if step.q == 1 and not sizes.all():
        return (
            "One sample is zero, so a whole side of the square touches. The weight that has no input "
            "stays put."
        )
    if step.q == 1:
        return (
            "At q = 1 the ball is a square, and it meets the line at a corner. So both weights move "
            "equally far."
        )
    if step.q == 2:
        return (
            "At q = 2 the ball is a circle, so the step meets the line at a right angle, along the input. "
            "This is NLMS."
        )
    if step.q < 2:
        return (
            "Below q = 2 the ball swells toward a square, and the step leans from the input toward the "
            "diagonal."
        )
    return (
        "Above q = 2 the ball sharpens toward a diamond, and the step leans toward the axis of the larger "
        "input."
    )


def _describe_walk(run: Walk, mu: float, sample: int) -> str:
    before, after = np.linalg.norm(run.path[sample : sample + 2] - TRUTH, axis=1)
    error = run.errors[sample]
    share = "all the way" if mu == 1 else f"{mu:.0%} of the way"
    if sample == 0:
        return (
            "Each sample draws a new line through the true weights, give or take noise. The step goes "
            f"{share} to it."
        )
    opening = f"Sample {sample}: the error goes from {_number(error)} to {_number(error * (1 - mu))}."
    if mu >= 2:
        return (
            f"{opening} From μ = 2 on, a step lands no nearer the line than it began, so the run cannot "
            "settle."
        )
    if np.abs(run.path[sample]).max() > REACH:
        return f"{opening} The weights have left the picture: try a smaller step."
    if before < 3 * RUN_NOISE:
        return f"{opening} The weights have arrived. Noise now shifts each line a little, and they rattle."
    if after > before and run.q != 2:
        return f"{opening} Yet the weights end farther from the truth: away from q = 2, a step can do that."
    if after > before:
        return f"{opening} Noise moved this line, so the weights end farther from the truth."
    return f"{opening} The distance to the true weights falls from {before:.2f} to {after:.2f}."
