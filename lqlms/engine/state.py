"""Everything that a running filter remembers, laid out for the compiled loops."""

import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from lqlms.engine.guard import OPENING_SAMPLES
from lqlms.engine.listening import Range
from lqlms.engine.simd import VECTOR_BYTES

# Hooks see the public names, and the rule's own params and state, as attributes of `self`.
_FIXED_FIELDS = {"taps": 0, "regularization": 0.0, "output_allowance": 0.0}
_LEVELS = "power peak_power peak_desired recent_error_power damping"
RUNNING_FIELDS = {"sample": 0, **dict.fromkeys(_LEVELS.split(), 0.0)}
_COUNTS = "_seed _position _ready _span _pending_tap _age _fresh_ties _rescales"
_WINDOWS = "_fresh_power _fresh_norm _fresh_largest _inverse_level"
_LIMITS = "_largest_power _silent_power _widest_norm _negligible"
_GUARD = "_seen _input_energy _desired_energy _past_desired_energy _error_energy _rise_level"
_MONITOR = "_smoothing _recent_desired _peak_error _start_power"
_ENGINE_FIELDS = {
    **_FIXED_FIELDS,
    **RUNNING_FIELDS,
    **dict.fromkeys(_COUNTS.split(), 0),
    **dict.fromkeys(f"{_WINDOWS} {_LIMITS} {_GUARD} {_MONITOR}".split(), 0.0),
    "_pending_gain": 0j,
}
RESERVED_NAMES = _ENGINE_FIELDS.keys() - {"regularization", "output_allowance"}  # a rule may set these two
_HEADROOM = 1024  # samples that fit in front of the delay line before it is moved back


@functools.cache
def _record_type(layout: tuple[Any, ...]) -> np.dtype:
    return np.dtype(list(layout), align=True)


def make_record(rule_fields: Mapping[str, Any], taps: int, span: int, dtype: np.dtype) -> np.ndarray:
    """An array of one record that holds the engine's numbers and a rule's, before the first sample."""
    values = {
        **_ENGINE_FIELDS,
        **rule_fields,
        "taps": taps,
        "_position": max(_HEADROOM, span),
        "_span": span,
        "_age": taps,
        "_inverse_level": 1.0,
        "_smoothing": 1 / max(taps, OPENING_SAMPLES),
    }
    layout: tuple[Any, ...] = tuple((name, type(value)) for name, value in values.items())
    record = np.array([tuple(values.values())], _record_type(layout))
    _set_range(record, dtype)
    return record


def copies(record: np.ndarray, count: int) -> np.ndarray:
    return np.frombuffer(bytearray(record.tobytes() * count), record.dtype)  # repeat() goes field by field


def _set_range(record: np.ndarray, dtype: np.dtype) -> None:
    limits = Range(dtype)
    record["_largest_power"] = limits.largest_sample**2
    record["_silent_power"] = limits.silent_power
    record["_widest_norm"] = limits.widest_norm
    record["_negligible"] = limits.widest_norm**-2.5


def aligned_zeros(size: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a vector's boundary, with a vector of slack behind them."""
    raw = np.zeros(size + 2 * VECTOR_BYTES, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % VECTOR_BYTES // dtype.itemsize
    return raw[start : start + size]


def window_tables(taps: int, *filters: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for two sliding totals, and for the lists of tied taps; in rows, for a number of `filters`."""
    return np.zeros((*filters, 2 * (taps + 1))), np.zeros((*filters, 4, taps + 1), np.int32)


class FilterState:
    """The arrays of one filter.

    The delay line is a window of `lines[0]` that moves toward index 0, so it is contiguous and newest
    first. `lines[1]` holds each sample's direction beside it.
    """

    def __init__(self, record: np.ndarray, start: np.ndarray, past: np.ndarray, span: int, seed: int) -> None:
        taps, headroom = len(start), max(_HEADROOM, span)
        self.record = copies(record, 1)
        self.start = start
        self.weights = aligned_zeros(taps, start.dtype)
        self.lines = np.zeros((2, headroom + span + VECTOR_BYTES), start.dtype)
        self.tables, self.ties = window_tables(taps)
        if seed:
            self.record["_seed"] = seed % 2**63
        if len(past):
            known = past[::-1][: span - 1]
            self.lines[0, headroom : headroom + len(known)] = known
            self.record["_seen"] = min(len(known), taps - 1)

    def widen(self, dtype: np.dtype, first: np.ndarray) -> None:
        """Carry on in a type that holds everything the present one does, in a record laid out as `first`.

        The loops do not check the layout, and a pickle from another release may have had other fields.
        """
        weights = aligned_zeros(len(self.weights), dtype)
        weights[:] = self.weights
        old, self.record = self.record, first.copy()
        for name in set(old.dtype.names or ()) & set(first.dtype.names or ()):
            self.record[name] = old[name]
        self.weights, self.start, self.lines = weights, self.start.astype(dtype), self.lines.astype(dtype)
        _set_range(self.record, dtype)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """In the order in which the loop takes them."""
        return self.record, self.weights, self.start, self.lines, self.tables, self.ties
