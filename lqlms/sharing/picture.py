"""The curves that an export holds: the first screen's, or the runs that the caller brought."""

import contextlib
import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import param

from lqlms.comparison import Entry, reference_exponents, run_entry, run_reference
from lqlms.experiment import Experiment
from lqlms.parameters import Progress
from lqlms.sharing.settings import FIRST_VIEW, Settings, read_view, sentences
from lqlms.simulation.ensemble import Run
from lqlms.theory.convergence import summarize

# The first screen's settings that decide which curves there are.
_OPTIONS = {"compare": param.Selector(objects=["floor", "step", "none"]), "theory": param.Boolean()}
_BARE = {"compare": "none", "theory": False}


@dataclass(frozen=True, kw_only=True)
class Curve(Entry):
    label: str
    is_reference: bool = False
    theory: np.ndarray | None = None
    trust: str = ""  #: In `theory`: "good" or "rough". Poor theory is left out.
    note: str = ""  #: What a reader should not take at face value.

    @property
    def caption(self) -> str:
        run = self.run
        failure = f" ({run.diverged} of {run.trials} diverged)" * bool(run.diverged)
        return self.label + failure + " (still growing)" * self.summary.growing

    @property
    def facts(self) -> dict[str, Any]:
        """Plain JSON data."""
        summary = self.summary
        return {
            "label": self.label,
            "floor": summary.floor if math.isfinite(summary.floor) else None,
            "settles_by": summary.time if summary.settled else None,
            "diverged": self.run.diverged,
            "note": self.note,
        }


class Picture:
    """Settings and their curves, which are computed when they are first needed.

    `source` is Settings, an Experiment, a Run, or a list of the last two, or a dict of them by label.
    `options` are the first screen's `compare` and `theory`; None leaves one as the source has it.
    """

    def __init__(self, source: Any, progress: Progress | None = None, **options: Any) -> None:
        self.progress = progress
        self._labels = list(map(str, source)) if isinstance(source, Mapping) else []
        self._given = source.experiments if isinstance(source, Settings) else _items(source)
        first, *rest = map(_experiment_of, self._given)
        view, views = (source.view, source.views) if isinstance(source, Settings) else (FIRST_VIEW, None)
        written = _BARE if views is None else views.get(FIRST_VIEW, {})
        written = written | {name: value for name, value in options.items() if value is not None}
        problems: list[str] = []
        chosen = read_view(
            FIRST_VIEW, _OPTIONS, {k: v for k, v in written.items() if k in _OPTIONS}, problems
        )
        if problems:
            raise ValueError(sentences(problems).removeprefix("view."))
        self.compare, self.theory = chosen["compare"], chosen["theory"]
        self.settings = Settings(first, tuple(rest), view, (views or {}) | {FIRST_VIEW: written | chosen})

    @functools.cached_property
    def curves(self) -> list[Curve]:
        """The experiment's, the paper's rules beside it, and then the pins."""
        own, *pins = map(self.curve, self._given)
        references = []
        for q in [] if self.compare == "none" else reference_exponents(own.experiment):
            entry = run_reference(own.experiment, q, self.compare == "floor", self.progress)
            remark = entry.remark and f"It runs at its default step. {entry.remark}"
            references.append(replace(self.curve(entry, remark), is_reference=True))
        labels = self._labels or _labels([own, *pins])
        own, *pins = (replace(curve, label=label) for curve, label in zip([own, *pins], labels, strict=True))
        return [own, *references, *pins]

    def curve(self, item: Experiment | Run | Entry, remark: str = "") -> Curve:
        if isinstance(item, Run):
            entry = Entry(_experiment_of(item), item, summarize(item))
        else:
            entry = item if isinstance(item, Entry) else run_entry(item, self.progress)
        run, experiment = entry.run, entry.experiment
        curve = Curve(experiment, run, entry.summary, label=_rule_label(run))
        remarks = [remark, curve.diagnosis]
        if self.theory and not run.diverged:
            with contextlib.suppress(ValueError):  # there is no theory for this rule
                prediction = experiment.predict(progress=self.progress)
                if prediction.trust != "poor":
                    curve = replace(curve, theory=prediction.excess_mse, trust=prediction.trust)
                if prediction.trust != "good":
                    verdict = "rough" if prediction.trust == "rough" else "left out"
                    remarks.append(f"Theory is {verdict}. {prediction.note}")
        return replace(curve, note=" ".join(filter(None, remarks)))

    @property
    def explicit_settings(self) -> Settings:
        """One experiment for each curve, in order, so that no step is left to be matched again."""
        first, *rest = (curve.experiment for curve in self.curves)
        return Settings(first, tuple(rest), views={FIRST_VIEW: {"compare": "none", "theory": self.theory}})


def notes(curves: Iterable[Curve]) -> list[str]:
    """Each distinct note, after the labels of the curves that it is about."""
    labels: dict[str, list[str]] = {}
    for curve in curves:
        labels.setdefault(curve.note, []).append(curve.label)
    return [f"{'; '.join(names)}: {note}" for note, names in labels.items() if note]


def _items(source: Any) -> tuple[Any, ...]:
    source = source.values() if isinstance(source, Mapping) else source
    items: Any = tuple(source) if isinstance(source, Iterable) and not isinstance(source, str) else (source,)
    if strangers := [item for item in items or [[]] if not isinstance(item, Experiment | Run)]:
        raise ValueError(
            "source must be an Experiment, a Run, a list or dict of them, or Settings; "
            f"got {strangers[0]!r:.60}"
        )
    return items


def _experiment_of(item: Experiment | Run) -> Experiment:
    if isinstance(item, Experiment):
        return item
    return Experiment(
        rule=item.rule, noise_variance=item.noise_variance, trials=item.trials, **item.scenario._asdict()
    )


def _rule_label(run: Run) -> str:
    name = run.rule.step_name
    step = run.rule.settings.get(name)
    return run.rule.label + ("" if step is None else f", {'μ' if name == 'mu' else name} = {step:.4g}")


def _labels(curves: list[Curve]) -> list[str]:
    """Each names its rule and step, and whatever else is not the same for all."""
    everyone = [curve.experiment.settings for curve in curves]
    varying = [name for name, value in everyone[0].items() if any(s[name] != value for s in everyone)]
    labels = []
    for curve, settings in zip(curves, everyone, strict=True):
        rule = curve.run.rule
        twins = [
            other.run.rule
            for other in curves
            if other.label == curve.label and type(other.run.rule) is type(rule)
        ]
        apart = {
            name: value
            for name, value in rule.settings.items()
            if any(not np.array_equal(twin.settings[name], value) for twin in twins)
        }
        details = [f"{name} = {value}" for name, value in apart.items()]
        for name in (name for name in varying if name != "rule"):
            is_part = isinstance(Experiment.param[name], param.ClassSelector)
            value = settings[name]
            details.append(
                repr(value).removesuffix("()") if is_part else f"{name.replace('_', ' ')} = {value}"
            )
        labels.append(", ".join([curve.label, *details]))
    return labels
