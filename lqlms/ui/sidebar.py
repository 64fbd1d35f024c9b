"""The controls that every view shares: four sliders, with the rest folded away."""

import functools
import html
import math
from collections.abc import Iterator, Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from lqlms import rules, signals, systems
from lqlms.experiment import Experiment
from lqlms.parameters import Progress
from lqlms.presets import PRESETS
from lqlms.rules import LqLMS, Rule
from lqlms.rules.lq import NAMES, format_exponent
from lqlms.ui.controls import ChoiceControl, Form, NumberControl, format_number
from lqlms.ui.session import Session
from lqlms.ui.widgets import Text
from lqlms.ui.worker import Worker

CUSTOM = "Your own settings"
_FOLD_STYLE = {
    "elevation": 0,
    "disable_gutters": True,
    "title_variant": "body2",
    "sx": {
        "borderRadius": "0 !important",
        "borderTop": "1px solid rgba(128, 128, 128, 0.35)",
        "& .MuiAccordionSummary-root": {"minHeight": 36, "px": 0},
        "& .MuiAccordionSummary-content": {"my": 0},
        "& .MuiAccordionDetails-root": {"p": 0, "mx": "-10px"},
    },
}


def _stack(*parts: Any) -> pn.Column:
    return pn.Column(*parts, sizing_mode="stretch_width", margin=0)


class PartPicker(pn.viewable.Viewer):
    """A choice among kinds of rule, input or system, and the chosen one's own controls."""

    def __init__(self, session: Session, name: str, kinds: Sequence[type]) -> None:
        super().__init__()
        self._session, self._name = session, name
        self._last: dict[type, Any] = {}  # coming back to a kind finds it as it was left
        current = getattr(session.experiment, name)
        choices = {self.title_of(kind): kind for kind in (*kinds, type(current))}
        self._choice = ChoiceControl(Experiment.param[name].label, choices, type(current), self._pick)
        self._form = Form(self._change)

    @staticmethod
    def title_of(kind: Any) -> str:
        return kind.title or kind.__name__

    def _pick(self, kind: type) -> None:
        self._session.change(**{self._name: self._last.get(kind) or kind()})

    def _change(self, **settings: Any) -> None:
        self._session.change(
            **{self._name: getattr(self._session.experiment, self._name).replace(**settings)}
        )

    def show(self, part: Any, elsewhere: Sequence[str] = ()) -> None:
        if self._last.get(type(part)) is part and self._choice.value is type(part):
            return
        self._last[type(part)] = part
        self._choice.choices.setdefault(self.title_of(type(part)), type(part))
        self._choice.show(type(part))
        self._form.show(part, [name for name in part.settings if name not in elsewhere])

    def __panel__(self) -> Any:
        return _stack(self._choice, self._form)


class Sidebar(pn.viewable.Viewer):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, experiment = session, session.experiment
        choices = {preset.title: key for key, preset in PRESETS.items()} | {CUSTOM: ""}
        self._preset = ChoiceControl("Preset", choices, "", self._load_preset, margin=(14, 10, 2, 10))
        self._lesson = Text(margin=(0, 10, 2, 10), min_height=34)
        self._q = NumberControl(LqLMS.param.q, 2.0, lambda q: session.change_rule(q=q), label="Exponent q")
        self._step = NumberControl(LqLMS.param.mu, None, self._change_step)
        self._data = {
            name: NumberControl(
                Experiment.param[name], getattr(experiment, name), functools.partial(self._change, name)
            )
            for name in ("noise_variance", "taps")
        }
        self._folds = {
            "rule": self._fold("Other rules", self._build_rule),
            "data": self._fold("Input, system and trials", self._build_data),
        }
        self._unfolded: list[Any] = []
        self._sections = {
            "preset": _stack(self._preset, self._lesson), "q": self._q.slider, "step": self._step.slider,
            **{name: control.slider for name, control in self._data.items()}, **self._folds,
        }  # fmt: skip
        self._layout = _stack(*self._sections.values())
        self._wanted: Sequence[str] = tuple(self._sections)
        self._step_kind: Any = None
        self._limit_key: Any = None
        self._limit_worker = Worker(
            self._show_limit, lambda fraction: None, lambda problem: self._show_limit(None)
        )
        session.param.watch(self._follow, "experiment")
        self._follow()

    def _fold(self, title: str, build: Any) -> Any:
        """A section that is built when it is first opened, which keeps the first page light."""
        content = _stack()
        fold = pmui.Accordion((title, content), sizing_mode="stretch_width", margin=(4, 10), **_FOLD_STYLE)

        def fill(_: Any) -> None:
            if not content.objects:
                layout, show = build()
                self._unfolded.append(show)
                show(self.session.experiment)
                content.objects = [layout]

        fold.param.watch(fill, "active")
        return fold

    def _build_rule(self) -> tuple[Any, Any]:
        picker = PartPicker(self.session, "rule", rules.BUILT_IN)
        return picker, lambda experiment: picker.show(experiment.rule, ("q", experiment.rule.step_name))

    def _build_data(self) -> tuple[Any, Any]:
        signal = PartPicker(self.session, "signal", signals.BUILT_IN)
        system = PartPicker(self.session, "system", systems.BUILT_IN)
        rest = Form(self.session.change)

        def show(experiment: Experiment) -> None:
            signal.show(experiment.signal)
            system.show(experiment.system)
            rest.show(experiment, ("start", "iterations", "trials", "seed"))

        return _stack(signal, system, rest), show

    def show_only(self, sections: Sequence[str]) -> None:
        """Hide what does not bear on the view."""
        self._wanted = sections
        self._follow()

    def _change(self, name: str, value: Any) -> None:
        self.session.change(**{name: value})

    def _change_step(self, value: Any) -> None:
        self.session.change_rule(**{self.session.experiment.rule.step_name: value})

    def _load_preset(self, key: str) -> None:
        if key:
            self.session.change(**PRESETS[key].experiment().settings)

    def _follow(self, *_: Any) -> None:
        experiment = self.session.experiment
        with pn.io.hold():
            self._show_rule(experiment.rule, experiment.resolved_rule)
            for control in self._q, self._step, *self._data.values():
                control.slider.problem = ""
            for name, control in self._data.items():
                control.show(getattr(experiment, name))
            for show in self._unfolded:
                show(experiment)
            key = next(
                (key for key, settings in _preset_settings().items() if settings == experiment.settings), ""
            )
            self._preset.show(key)
            self._lesson.html = f'<p class="quiet small">{_lesson(key, experiment)}</p>'
            absent = {
                "q": "q" not in experiment.rule.settings,
                "step": experiment.rule.step_name not in experiment.rule.settings,
            }
            for name, section in self._sections.items():
                section.visible = name in self._wanted and not absent.get(name)
        self._find_limit(experiment)

    def _show_rule(self, rule: Rule, resolved: Rule) -> None:
        if "q" in rule.settings:
            self._q.show(rule.q)
            self._q.slider.note = _describe_exponent(rule.q)
        if rule.step_name in rule.settings:
            value, declared = resolved.settings[rule.step_name], type(rule).param[rule.step_name]
            if self._step_kind is not type(rule):
                self._step_kind = type(rule)
                self._step.declare(
                    declared, value, "Step size μ" if rule.step_name == "mu" else None, is_step=True
                )
            self._step.show(value)

    def _find_limit(self, experiment: Experiment) -> None:
        rule = experiment.rule
        applies = rule.step_name == "mu" and "mu" in rule.settings and {"step", "data"} <= {*self._wanted}
        key = applies and (type(rule), rule.settings | {"mu": None}, experiment.signal, experiment.taps)
        if key == self._limit_key:
            return
        self._limit_key = key
        if not applies:
            self._limit_worker.submit(lambda progress: [None])  # after any frame that is on its way
            return

        def job(progress: Progress) -> Iterator[Any]:
            yield _PENDING  # the view's first frame goes ahead of this
            yield experiment.step_limit(progress=progress)

        self._limit_worker.submit(job)

    def _show_limit(self, limit: Any) -> None:
        if limit is _PENDING:
            self._step.slider.note = "Finding the stable range…"
        elif limit is None or limit == math.inf:
            self._step.slider.param.update(limit="", note="")
        else:
            text = format_number(float(f"{limit:.2g}"))
            note = f"Stable below about {text} on this input" if limit else "No step is stable on this input"
            self._step.slider.param.update(limit=text, note=note)

    def __panel__(self) -> Any:
        return self._layout


_PENDING = object()


@functools.cache
def _preset_settings() -> dict[str, dict[str, Any]]:
    return {key: preset.experiment().settings for key, preset in PRESETS.items()}


def _lesson(key: str, experiment: Experiment) -> str:
    if key:
        return PRESETS[key].lesson
    if experiment.signal == Experiment.signal:
        return "The input is that of Douglas (1994), with constants reconstructed from his figure."
    parts = (html.escape(PartPicker.title_of(type(part))) for part in (experiment.signal, experiment.system))
    return "Input: {}. System: {}.".format(*parts)


def _describe_exponent(q: float) -> str:
    name = NAMES.get(q) or ("between Nagumo–Noda and NLMS" if q < 2 else "beyond NLMS")
    return f"p = {format_exponent(float(f'{LqLMS(q=q).p:.3g}'))} · {name}{' update' * (q > 1e308)}"
