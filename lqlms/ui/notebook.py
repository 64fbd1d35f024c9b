"""The app's controls and views in a notebook cell."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import panel as pn
import param
from bokeh.models import NumeralTickFormatter
from numpy.typing import ArrayLike

from lqlms.experiment import Experiment
from lqlms.parameters import Progress, Value, changed_settings, check_samples, reject_unknown, settings_of
from lqlms.plots.learning import Curve, LearningPlot
from lqlms.plots.style import PALETTE
from lqlms.rules import Rule
from lqlms.ui.controls import control_for, make_control
from lqlms.ui.explore import Explore
from lqlms.ui.session import Session
from lqlms.ui.sidebar import Sidebar
from lqlms.ui.view import View
from lqlms.ui.widgets import Slider, pane

PLOTS = {"learning": 280, "trajectories": 190, "updates": 150, "close_up": 150}  # and their heights
_LABELS = {"q": "Exponent q", "mu": "Step size μ"}
_GRID = {
    "display": "grid",
    "grid-template-columns": "repeat(auto-fill, minmax(205px, 1fr))",
    "align-items": "start",
}
_FOR_JUPYTERLAB = """
// Bokeh's MathJax calls preLoad on JupyterLab's, which lacks it and may arrive at any moment.
let mathJax = window.MathJax
Object.defineProperty(window, "MathJax", {
  configurable: true,
  set: (value) => { mathJax = value },
  get: () => {
    if (mathJax?.loader) mathJax.loader.preLoad ??= () => {}
    return mathJax
  },
})
// JupyterLab cancels the Enter that would send what was typed beside a slider.
window.addEventListener("keydown", (event) => {
  const box = event.composedPath()[0]
  if (event.key === "Enter" && box.matches?.("input.typed")) box.dispatchEvent(new Event("change"))
}, true)
"""

Draw = Callable[[Experiment], Mapping[str, ArrayLike]]


@functools.cache
def load_scripts() -> None:
    """Send the scripts that figures need to the notebook, so that it asks no outside host for them."""
    if "ipykernel" in sys.modules:
        from IPython.display import Javascript, display

        display(Javascript(_FOR_JUPYTERLAB))
        pn.extension("mathjax", inline=True)


def in_cell(*parts: Any) -> pn.Column:
    """A column as wide as the cell, with the scripts that it needs."""
    load_scripts()
    return pn.Column(*parts, sizing_mode="stretch_width", max_width=1100, margin=0)


class SomePlots(Explore):
    """Chosen plots of the first screen."""

    def __init__(self, session: Session, names: Sequence[str], standings: bool, **settings: Any) -> None:
        for name in names:
            if name not in PLOTS:
                raise ValueError(f"show must name plots among {', '.join(PLOTS)}; got {name!r:.60}")
        self._names, self._standings = names, standings
        plain = {} if "learning" in names else {"compare": "none", "theory": False}
        super().__init__(session, **plain | settings)

    def build(self) -> Any:
        super().build()
        parts = []
        for name in self._names:
            figure = getattr(self.plots, name).figure
            figure.height, figure.xaxis.axis_label = PLOTS[name], "Iteration"
            figure.xaxis.formatter = NumeralTickFormatter(format="0,0")
            parts.append(pane(figure))
            if name == "learning" and self._standings:
                words = self._table, self._notice, self._footnotes
                for text in words:
                    text.margin = (2, 18, 2, 66)
                parts += words
        return pn.Column(*parts, sizing_mode="stretch_width", margin=0)


class OwnCurves(View):
    """The learning curves that a function makes of the experiment."""

    def __init__(self, session: Session, draw: Draw, **settings: Any) -> None:
        self._draw = draw
        super().__init__(session, **settings)

    def build(self) -> Any:
        self.plot = LearningPlot(height=PLOTS["learning"])
        self.plot.figure.add_layout(self.plot.figure.legend[0], "right")
        return pane(self.plot.figure)

    def compute(self, experiment: Experiment, progress: Progress) -> Iterator[Sequence[Curve]]:
        curves = self._draw(experiment)
        if not isinstance(curves, Mapping) or not curves:
            raise ValueError(f"show must return a dict of curves by label; got {curves!r:.60}")
        yield [
            Curve(str(label), colour, check_samples(str(label), values))
            for (label, values), colour in zip(curves.items(), itertools.cycle(PALETTE))
        ]

    def show(self, frame: Sequence[Curve]) -> None:
        self.plot.show(frame)


class Explorer(pn.viewable.Viewer):
    """What `explore` returns: controls above a view."""

    def __init__(self, view: View, sliders: Sequence[str]) -> None:
        super().__init__()
        self.view = view
        self.controls = {name: self._control(name) for name in sliders}
        if sliders:
            controls = pn.Column(*self.controls.values(), sizing_mode="stretch_width", margin=0)
        else:
            self._sidebar = Sidebar(view.session)
            self._sidebar.show_only(view.sidebar)
            controls = self._sidebar.__panel__()
            controls.objects = sorted(controls, key=lambda section: not isinstance(section, Slider))
        controls.styles = _GRID
        if not sliders or "q" in sliders:  # tells a view that has a q slider of its own to hide it
            view.session.view = getattr(view, "slug", "")
        self._layout = in_cell(controls, view)

    @property
    def experiment(self) -> Experiment:
        """The experiment as the controls have left it."""
        return self.view.session.experiment

    def _control(self, slider: str) -> Any:
        paths: dict[str, tuple[str, ...]] = dict.fromkeys(_adjustable(self.view), ())
        for path in _paths(self.experiment):
            paths.setdefault(".".join(path) if path[-1] in paths else path[-1], path)
        if slider not in list(paths):
            raise ValueError(f"sliders must be among {', '.join(paths)}; got {slider!r:.60}")
        if not paths[slider]:
            return control_for(self.view, slider)
        session, (*parts, name) = self.view.session, paths[slider]

        def owner() -> Any:
            return functools.reduce(
                getattr, parts, self.experiment.replace(rule=self.experiment.resolved_rule)
            )

        def change(value: Any) -> None:
            session.change(**changed_settings(self.experiment.settings, {paths[slider]: value}))

        declared = type(owner()).param[name]
        control = make_control(
            declared, getattr(owner(), name), change, label=_LABELS.get(name, declared.label)
        )
        if name == getattr(owner(), "step_name", None):
            control.declare(declared, control.value, control.slider.label, is_step=True)
        session.param.watch(lambda _: control.show(getattr(owner(), name, control.value)), "experiment")
        return control

    def __panel__(self) -> Any:
        return self._layout


def _adjustable(model: param.Parameterized) -> list[str]:
    kinds = param.Number | param.Boolean | param.Selector
    return [name for name, declared in type(model).param.objects().items() if isinstance(declared, kinds)]


def _paths(model: param.Parameterized) -> Iterator[tuple[str, ...]]:
    """The way to each setting that can have a control: the model's own, then those of its parts."""
    yield from ((name,) for name in _adjustable(model))
    for name, part in settings_of(model).items():
        if isinstance(part, Value):
            yield from ((name, *path) for path in _paths(part))


def explore(
    subject: Any = None,
    *sliders: str,
    show: str | Sequence[str] | type[View] | Draw = Explore,
    standings: bool = True,
    **settings: Any,
) -> Explorer:
    """Live controls above live plots, to end a notebook cell with.

    Args:
        subject: An experiment, which is copied, or a rule to try in the paper's experiment, or the class of
            a view that needs neither.
        sliders: The settings that get a control, such as "q", "mu", "taps" or "period". Where two parts
            share a name, the later is written like "signal.noise_variance". Left out: the app's sidebar.
        show: The app's first screen by default. Or some of its plots by name ("learning", "trajectories",
            "updates", "close_up"), another view's class, or a function that takes the experiment and
            returns a dict of learning curves by label.
        standings: Whether the plot "learning" has its table of floors and times under it.
        settings: The view's own, such as `compare="none"`.
    """
    if isinstance(subject, type) and issubclass(subject, View):
        return explore(None, *sliders, show=subject, **settings)
    if not (subject is None or isinstance(subject, Experiment | Rule)):
        raise ValueError(f"subject must be an Experiment or a rule such as LqLMS(q=2); got {subject!r:.60}")
    session = Session(
        subject if isinstance(subject, Experiment) else Experiment(rule=subject or Experiment.rule)
    )
    arguments: dict[str, Any]
    if isinstance(show, type) and issubclass(show, View):
        kind, arguments = show, {}
    elif callable(show):
        kind, arguments = OwnCurves, {"draw": show}
    else:
        names = list(show) if isinstance(show, list | tuple) else [show]
        kind, arguments = SomePlots, {"names": names, "standings": standings}
    reject_unknown(kind, settings)
    return Explorer(kind(session, **arguments, **settings), sliders)
