"""Params whose errors say what was given and what is taken, and values made of them."""

import contextlib
import functools
import hashlib
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import param

Progress = Callable[[int, int], Any]  # gets how much is done and the total; it may raise to stop the work

_NATIVE = {np.dtype(code) for code in "fdFD"}


def _describe_range(bounds: Any, inclusive: tuple[bool, bool]) -> str:
    low, high = bounds or (None, None)
    limits = []
    if low is not None:
        limits.append(f"{'at least' if inclusive[0] else 'above'} {low:,.10g}")
    if high is not None and high != math.inf:
        limits.append(f"{'at most' if inclusive[1] else 'below'} {high:,.10g}")
    return " and ".join(limits)


def check_number(
    name: str,
    value: Any,
    bounds: Any = None,
    inclusive: tuple[bool, bool] = (True, True),
    whole: bool = False,
) -> Any:
    """`value` as a Python number, or a ValueError. Infinity passes only if it is the upper bound."""
    low, high = bounds or (None, None)
    accepted: Any = (int, numbers.Integral) if whole else (float, numbers.Real)  # the first is the quick test
    if (
        isinstance(value, accepted)
        and not isinstance(value, bool)
        and (abs(value) < 1e308 or value == high)
        and (low is None or (value >= low if inclusive[0] else value > low))
        and (high is None or (value <= high if inclusive[1] else value < high))
    ):
        return int(value) if whole else float(value)
    kind = "a whole number" if whole else "a number" if high == math.inf else "a finite number"
    wanted = ", ".join(filter(None, [kind, _describe_range(bounds, inclusive)]))
    raise ValueError(f"{name} must be {wanted}; got {value!r:.60}")


def read_number(written: str | float, whole: bool = False) -> Any:
    """The number that is spelled, or else the spelling, for a param to refuse by name."""
    spelled = str(written).replace("∞", "inf").replace("−", "-").replace("e ", "e+")  # a link's + is a space
    with contextlib.suppress(ValueError):
        return int(spelled)
    with contextlib.suppress(ValueError):
        number = float(spelled)
        is_exact = number.is_integer() and abs(number) < 2**53  # or a seed would silently become another
        return int(number) if whole and is_exact else number
    return written


def check_samples(name: str, values: Any) -> np.ndarray:
    """A contiguous one-dimensional array of floating-point or complex numbers, or a ValueError."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in _NATIVE:
        return np.ascontiguousarray(values)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked samples; fill them in or cut them out")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufcO":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype not in _NATIVE:
            array = array.astype(complex if array.dtype.kind == "c" else float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a sequence of numbers; {error}") from None
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim > 1:
        raise ValueError(f"{name} must be one-dimensional; got shape {array.shape}")
    return np.ascontiguousarray(array)


def check_finite(name: str, samples: np.ndarray, largest: float = 1e100) -> np.ndarray:
    """`samples`, or a ValueError that names the first NaN, ∞ or overlarge one."""
    valid = np.abs(samples) <= np.float64(largest)
    if valid.all():
        return samples
    index = int(np.argmin(valid))
    value = samples[index]
    found = "NaN" if np.isnan(value) else "infinite (inf)" if np.isinf(value) else f"{value:.3g}"
    raise ValueError(f"{name}[{index}] is {found}; samples must be finite and at most {largest:g} in size")


class Real(param.Number):
    """A finite number. `log` asks for a logarithmic control, which spans the `softbounds`."""

    __slots__ = ["log"]

    def __init__(self, default: float | None = 0.0, *, log: bool = False, **options: Any) -> None:
        self.log = log
        super().__init__(default, **options)

    def _validate(self, value: Any) -> None:
        if not (value is None and self.allow_None):
            check_number(self.name, value, self.bounds, self.inclusive_bounds)


class Count(param.Integer):
    """A whole number. `log` asks for a logarithmic control, which spans the `softbounds`."""

    __slots__ = ["log"]

    def __init__(self, default: int | None = 0, *, log: bool = False, **options: Any) -> None:
        self.log = log
        super().__init__(default, **options)

    def _validate(self, value: Any) -> None:
        if not (value is None and self.allow_None):
            check_number(self.name, value, self.bounds, self.inclusive_bounds, whole=True)


class Samples(param.Parameter):
    """An array of finite numbers. A `Value` keeps a read-only copy of it, in double precision."""

    __slots__ = ["optional"]

    def __init__(self, *, optional: bool = False, **options: Any) -> None:
        self.optional = optional
        super().__init__(None, **options)

    def freeze(self, values: Any) -> np.ndarray | None:
        if values is None and self.optional:
            return None
        samples = check_finite(self.name, check_samples(self.name, () if values is None else values))
        if not len(samples):
            raise ValueError(f"{self.name} must hold at least one number; got none")
        frozen = samples.astype(np.result_type(samples, float))
        frozen.flags.writeable = False
        return frozen


class Part(param.ClassSelector):
    """A `Value` of some class. If `from_array` is given, it turns anything else into one."""

    __slots__ = ["from_array"]

    def __init__(self, default: Any, class_: type, from_array: Any = None, **options: Any) -> None:
        self.from_array = from_array
        super().__init__(default=default, class_=class_, instantiate=False, **options)

    def __set__(self, owner: Any, value: Any) -> None:
        is_array = self.from_array and hasattr(value, "__len__") and not isinstance(value, str)
        super().__set__(owner, self.from_array(value) if is_array else value)

    def _validate(self, value: Any) -> None:
        if not isinstance(value, self.class_):
            wanted = (
                f"a {self.class_.__name__} such as {self.default!r}{', or an array' * bool(self.from_array)}"
            )
            raise ValueError(f"{self.name} must be {wanted}; got {value!r:.60}")


def settings_of(model: param.Parameterized) -> dict[str, Any]:
    """A model's params by name, less param's own `name`."""
    return {name: getattr(model, name) for name in type(model).param if name != "name"}


def reject_unknown(model: type[param.Parameterized], settings: dict[str, Any]) -> None:
    for name in settings:
        if name not in model.param:
            known = ", ".join(known for known in model.param if known != "name") or "no settings"
            raise ValueError(f"{model.__name__} has no setting {name!r:.60}; it takes {known}")


def _accept(declared: param.Parameter, value: Any) -> Any:
    if isinstance(declared, Samples):
        return declared.freeze(value)
    return value.item() if isinstance(value, np.generic) else value


def _plain(declared: param.Parameter, value: Any) -> Any:
    """mu=1 and mu=1.0 have to share one compiled loop."""
    is_real = isinstance(declared, param.Number) and not isinstance(declared, param.Integer)
    return float(value) if is_real and value is not None else value


def _hashable(value: Any) -> Any:
    return (value.dtype.char, hashlib.sha256(value.data).digest()) if isinstance(value, np.ndarray) else value


def identity(value: "Value", without: str = "") -> tuple[Any, ...]:
    """What tells values apart, if one of their settings is ignored."""
    return type(value), *(_hashable(held) for name, held in value._settings.items() if name != without)


class Value(param.Parameterized):
    """Params that cannot change once set, so that the object can be compared, hashed and shared."""

    title: ClassVar[str] = ""  # its name on screen; the class's name if empty

    def __init__(self, **settings: Any) -> None:
        reject_unknown(type(self), settings)
        declared = type(self).param
        super().__init__(**{name: _accept(declared[name], value) for name, value in settings.items()})
        plain = {name: _plain(declared[name], value) for name, value in settings_of(self).items()}
        self.__dict__["_settings"] = plain
        self.__dict__["_identity"] = identity(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_settings", ()):
            raise AttributeError(f"{type(self).__name__} cannot be changed; use .replace({name}=...)")
        super().__setattr__(name, value)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return type(self)(**self._settings | changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> Any:
        return functools.partial(type(self), **self._settings), ()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        declared = type(self).param
        shown = [
            f"{name}=<{len(value)} numbers>" if isinstance(value, np.ndarray) else f"{name}={value!r}"
            for name, value in self._settings.items()
            if _hashable(value) != declared[name].default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    __str__ = __repr__


def changed_settings(settings: Mapping[str, Any], changes: Mapping[tuple[str, ...], Any]) -> dict[str, Any]:
    """What `replace` takes to make these changes. Each is at a path of names that leads through parts."""
    new = {}
    for name in {path[0] for path in changes}:
        value: Any = changes.get((name,), settings.get(name))
        inner = {path[1:]: change for path, change in changes.items() if path[0] == name and path[1:]}
        new[name] = value.replace(**changed_settings(value.settings, inner)) if inner else value
    return new
