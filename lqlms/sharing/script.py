"""A short Python script that computes a picture's curves again."""

import math
from typing import Any

import numpy as np

import lqlms
from lqlms.parameters import Value
from lqlms.sharing.picture import Picture
from lqlms.sharing.trees import is_known

_PLACES = {"signals.": lqlms.signals, "systems.": lqlms.systems, "lqlms.": lqlms, "lqlms.rules.": lqlms.rules}
_OPENING = '''"""Computes learning curves that lqlms exported. Each is runs[label].excess_mse."""

from math import inf

import lqlms
from lqlms import signals, systems
'''
_ENDING = """runs = {label: experiment.run() for label, experiment in experiments.items()}
for label, run in runs.items():
    growing = ", but it is still growing" if lqlms.summarize(run).growing else ""
    print(f"{label}: floor {run.floor:.6g}, {run.diverged} of {run.trials} trials diverged{growing}")

# For a figure: lqlms.export(runs, "figure.pdf")
"""


class _Speller:
    """Spells values as code, and collects the lines that have to come first."""

    def __init__(self) -> None:
        self.needs: dict[str, str] = {}  # lines, by what they define

    def arguments(self, settings: dict[str, Any]) -> list[str]:
        return [f"{name}={self._value(value)}" for name, value in settings.items()]

    def _value(self, value: Any) -> str:
        if isinstance(value, Value):
            return f"{self._class(type(value))}({', '.join(self.arguments(value.settings))})"
        if isinstance(value, np.ndarray):
            numbers, name = repr(value.tolist()), f"array_{len(self.needs) + 1}"
            return self.needs.setdefault(numbers, f"{name} = {numbers}").partition(" ")[0]
        value = value.item() if isinstance(value, np.generic) else value
        if callable(value):
            return self._own(getattr(value, "__name__", "function").strip("<>").replace("lambda", "function"))
        return 'float("nan")' if isinstance(value, float) and math.isnan(value) else repr(value)

    def _class(self, kind: type) -> str:
        if not is_known(kind):
            return self._own(kind.__name__)
        return (
            next(p for p, module in _PLACES.items() if getattr(module, kind.__name__, None) is kind)
            + kind.__name__
        )

    def _own(self, name: str) -> str:
        advice = f"{name} is your own code: replace this line with its definition, or import it."
        self.needs[name] = f"raise SystemExit({advice!r})"
        return name


def write_script(picture: Picture) -> bytes:
    """Every setting is spelled out, so that the script does not depend on a default."""
    speller = _Speller()
    first, *rest = (c.experiment.settings | {"rule": c.run.rule} for c in picture.curves)
    changes = [speller.arguments({k: v for k, v in settings.items() if v != first[k]}) for settings in rest]
    calls = ["first", *(f"first.replace({', '.join(arguments)})" for arguments in changes)]
    entries: dict[str, str] = {}
    for number, (curve, call) in enumerate(zip(picture.curves, calls, strict=True), 1):
        entries[f"{curve.label} ({number})" if curve.label in entries else curve.label] = call
    body = [
        "first = lqlms.Experiment(",
        *(f"    {argument}," for argument in speller.arguments(first)),
        ")",
        "experiments = {",
        *(f"    {label!r}: {call}," for label, call in entries.items()),
        "}",
    ]
    return "\n".join([_OPENING, *(f"{line}\n" for line in speller.needs.values()), *body, _ENDING]).encode()
