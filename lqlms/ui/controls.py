"""Controls made from params, so that a setting is declared only once."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui
import param

from lqlms.parameters import read_number
from lqlms.ui.widgets import Slider, Status

_DECADE = (1, 1.1, 1.25, 1.4, 1.6, 1.8, 2, 2.2, 2.5, 2.8, 3.2, 3.6, 4, 4.5, 5, 5.6, 6.3, 7.1, 8, 9)
_OCTAVE = (1, 1.25, 1.5, 1.75)
# Near-even in 1/q, so that NLMS sits in the middle.
_EXPONENTS = (
    *np.linspace(1, 2, 21),
    2.1,
    2.2,
    2.3,
    2.5,
    2.7,
    3,
    3.3,
    3.6,
    4,
    4.5,
    5,
    6,
    7,
    8,
    10,
    14,
    20,
    40,
    100,
)
MARGIN = (6, 10)


def format_number(value: float | None, nothing: str = "none") -> str:
    if value is None:
        return nothing
    if isinstance(value, int | np.integer):
        return str(value)
    return "∞" if value == math.inf else f"{value:.12g}".replace("e-0", "e-")


def parse_number(text: str, whole: bool) -> Any:
    """The number that was typed, or else the text itself, for the param to refuse by name."""
    return None if text.strip().lower() in ("", "none", "auto") else read_number(text.strip(), whole)


def _span(declared: param.Number) -> tuple[float, float]:
    """The ends of a slider: the soft bounds, or the hard ones, or a guess from the default."""
    soft, hard, size = (
        declared.softbounds or (None, None),
        declared.bounds or (None, None),
        declared.default or 1,
    )
    low = next(end for end in (soft[0], hard[0], min(0, 4 * size)) if end is not None)
    high = next(end for end in (soft[1], hard[1], low + 4 * abs(size)) if end is not None)
    return low, min(high, low + 100) if soft[1] is None else high


def _scale(declared: param.Number) -> tuple[list[Any], list[Any]]:
    """Round values for a slider to stop at, and those to label."""
    if declared.bounds == (1, math.inf):
        return [*_EXPONENTS, math.inf], [1, 2, 4, math.inf]
    (low, high), whole = _span(declared), isinstance(declared, param.Integer)
    if getattr(declared, "log", False) and declared.bounds == (0, 1) and low >= 0.5:  # a forgetting factor
        gaps = (step * 10.0**power for power in range(-5, 0) for step in _DECADE)
        stops, marks = [1 - gap for gap in gaps], [0.9, 0.99, 0.999, 1]
    elif getattr(declared, "log", False) and low > 0:
        base, steps = (2, _OCTAVE) if whole and math.log2(high).is_integer() else (10, _DECADE)
        powers = [
            float(base) ** n
            for n in range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
        ]
        stops = [float(f"{power * step:.6g}") for power in powers for step in steps]
        marks = [power for power in powers if low <= power <= high]
        marks = marks[:: -(-len(marks) // 6)]
    else:
        unit = max(10.0 ** math.floor(math.log10((high - low) / 20)), whole)
        stops, marks = [unit * n for n in range(math.ceil(low / unit), math.floor(high / unit) + 1)], []
    kept = (
        round(stop) if whole else float(f"{stop:.10g}") for stop in (low, *stops, high) if low <= stop <= high
    )
    return sorted(set(kept)), marks


class NumberControl(pn.viewable.Viewer):
    """A slider for a numeric param. If `on_change` raises ValueError, the slider says why and goes back."""

    def __init__(
        self, declared: param.Number, value: Any, on_change: Callable[[Any], None], **options: Any
    ) -> None:
        super().__init__()
        self.slider, self._on_change = Slider(**{"margin": MARGIN} | options), on_change
        self.declare(declared, value, options.get("label"))
        self.slider.param.watch(self._moved, "text")

    def declare(
        self, declared: param.Number, value: Any, label: str | None = None, is_step: bool = False
    ) -> None:
        """Stand for this param from now on. A step's slider has no stop for leaving it out."""
        self._whole = isinstance(declared, param.Integer)
        self._nothing = "auto" if "Left out" in (declared.doc or "") else "none"
        stops, marks = _scale(declared)
        if declared.allow_None and not is_step:
            stops = [None, *stops]
        self.slider.param.update(
            stops=[format_number(stop, self._nothing) for stop in stops],
            marks=[format_number(mark).replace("0.0001", "1e-4") for mark in marks],
            label=label or declared.label,
            description=declared.doc or "",
        )
        self.show(value)

    def show(self, value: Any) -> None:
        self.value = value
        if parse_number(self.slider.text, self._whole) != value or not self.slider.text:
            self.slider.param.update(text=format_number(value, self._nothing), problem="")

    def _moved(self, event: Any) -> None:
        value = parse_number(event.new, self._whole)
        if value == self.value:
            return
        try:
            self._on_change(value)
            self.slider.problem = ""
        except ValueError as error:
            self.slider.param.update(text=format_number(self.value, self._nothing), problem=f"{error}.")

    def __panel__(self) -> Slider:
        return self.slider


class ChoiceControl(pn.viewable.Viewer):
    """A drop-down list of `choices` by label, or without them a check box."""

    def __init__(
        self,
        label: str,
        choices: dict[str, Any] | None,
        value: Any,
        on_change: Callable[[Any], None],
        **options: Any,
    ) -> None:
        super().__init__()
        self.choices: Any = choices
        self._on_change = on_change
        options = {"label": label, "size": "small", "margin": MARGIN} | options
        if choices is None:
            self.widget = pmui.Checkbox(**options)
        else:
            fill = {} if "width" in options else {"sizing_mode": "stretch_width"}
            self.widget = pmui.Select(options=list(choices), **fill | options)
        self._problem = Status(margin=0)
        self.show(value)
        self.widget.param.watch(self._picked, "value")

    def show(self, value: Any) -> None:
        self.value = value
        if self.choices is None:
            self.widget.value = value
        else:
            self.widget.param.update(
                options=list(self.choices), value=next(k for k, v in self.choices.items() if v == value)
            )

    def _picked(self, event: Any) -> None:
        value = event.new if self.choices is None else self.choices[event.new]
        if value == self.value:
            return
        try:
            self._on_change(value)
            self._problem.problem = ""
        except ValueError as error:
            self.show(self.value)
            self._problem.problem = f"{error}."

    def __panel__(self) -> Any:
        return pn.Column(self.widget, self._problem, margin=0, sizing_mode=self.widget.sizing_mode)


def make_control(
    declared: param.Parameter, value: Any, on_change: Callable[[Any], None], **options: Any
) -> Any:
    """The control that suits a param, or None if there is none. Each has `show(value)`."""
    if isinstance(declared, param.Number):
        return NumberControl(declared, value, on_change, **options)
    if isinstance(declared, param.Boolean | param.Selector):
        choices = dict(declared.get_range()) if isinstance(declared, param.Selector) else None
        return ChoiceControl(options.pop("label", declared.label), choices, value, on_change, **options)
    return None


def control_for(model: param.Parameterized, name: str, **options: Any) -> Any:
    """A control that sets one param of a changeable model, such as a view, and follows it."""
    control = make_control(
        model.param[name], getattr(model, name), lambda v: setattr(model, name, v), **options
    )
    model.param.watch(lambda event: control.show(event.new), name)
    return control


class Form(pn.viewable.Viewer):
    """Controls for the params of whatever it is shown. `on_change` gets each change as a keyword."""

    def __init__(self, on_change: Callable[..., None]) -> None:
        super().__init__()
        self._on_change, self._column = on_change, pn.Column(sizing_mode="stretch_width", margin=0)
        self._layout_key: Any = None
        self._controls: dict[str, Any] = {}

    def show(self, model: Any, names: Iterable[str]) -> None:
        values = {name: getattr(model, name) for name in names}
        if self._layout_key != (type(model), *values):
            self._layout_key = (type(model), *values)
            made = {name: self._make(type(model).param[name], value) for name, value in values.items()}
            self._controls = {name: control for name, control in made.items() if control is not None}
            self._column[:] = list(self._controls.values())
        for name, control in self._controls.items():
            control.show(values[name])

    def _make(self, declared: param.Parameter, value: Any) -> Any:
        return make_control(declared, value, lambda new: self._on_change(**{declared.name: new}))

    def __panel__(self) -> Any:
        return self._column
