"""One param's value as plain JSON data, and back from that or from a link's text."""

import contextlib
import math
from typing import Any

import numpy as np
import param

from lqlms.parameters import Samples, check_number, read_number

_TRUTH = {"1": True, "true": True, "0": False, "false": False}


def is_simple(declared: param.Parameter) -> bool:
    """Whether it is a number, a switch or a choice that can be set."""
    if isinstance(declared, param.Event | param.ListSelector) or declared.constant:
        return False
    return isinstance(declared, param.Number | param.Boolean | param.Selector)


def declared_as(owner: str, params: dict[str, param.Parameter], name: str) -> param.Parameter:
    if name not in params:
        raise ValueError(f"{owner} has no setting {name!r:.60}; it takes {', '.join(params) or 'none'}")
    return params[name]


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)  # JSON has no infinity
    return value if isinstance(value, int | float | str | None) else repr(value)


def write_value(declared: param.Parameter, value: Any) -> Any:
    if isinstance(declared, Samples) and value is not None:
        is_complex = value.dtype.kind == "c"
        return {"real": value.real.tolist(), "imag": value.imag.tolist()} if is_complex else value.tolist()
    if isinstance(declared, param.Selector) and not isinstance(value, int | float | str | None):
        return next((label for label, choice in declared.get_range().items() if choice == value), repr(value))
    return _plain(value)


def as_text(written: Any) -> str:
    """What `write_value` gave, as a link spells it."""
    if isinstance(written, float):
        return repr(written).removesuffix(".0").replace("e+", "e")
    return "none" if written is None else str(int(written) if isinstance(written, bool) else written)


def read_value(name: str, declared: param.Parameter, written: Any) -> Any:
    """The value, or a ValueError that calls it `name`."""
    if isinstance(declared, Samples):
        return declared.freeze(_read_samples(name, written))
    if isinstance(declared, param.Number):
        if declared.allow_None and as_text(written).strip().lower() in ("none", "auto"):
            return None
        whole = isinstance(declared, param.Integer)
        number = read_number(written, whole) if isinstance(written, str | float) else written
        return check_number(name, number, declared.bounds, declared.inclusive_bounds, whole)
    if isinstance(declared, param.Boolean):
        choices: dict[str, Any] = _TRUTH
    elif isinstance(declared, param.Selector):
        choices = {as_text(write_value(declared, choice)): choice for choice in declared.objects}
    else:
        return written
    return choose(name, choices, written)


def choose(name: str, choices: dict[str, Any], written: Any) -> Any:
    """The choice that `written` spells, in either case, or as any spelling of the same number."""
    text = as_text(written).strip()
    for spelling in sorted(choices, key=text.__ne__):
        if read_number(spelling.lower()) == read_number(text.lower()):
            return choices[spelling]
    raise ValueError(f"{name} must be one of {', '.join(choices)}; got {written!r:.60}")


def _read_samples(name: str, written: Any) -> Any:
    if written is None:
        return None
    parts = [written.get("real"), written.get("imag")] if isinstance(written, dict) else [written]
    if all(isinstance(part, list) and {*map(type, part)} <= {int, float} for part in parts):
        with contextlib.suppress(ValueError, OverflowError):
            rows = np.array(parts, float)
            return rows[0] if len(rows) == 1 else rows.T.copy().view(complex).ravel()
    raise ValueError(f"{name} must be a list of numbers, or equally long lists 'real' and 'imag'")
