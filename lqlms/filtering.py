"""Running a rule over a signal, at once or block by block."""

import copy
import functools
import warnings
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from lqlms.engine.checking import mistake
from lqlms.engine.listening import Range
from lqlms.engine.serial import BAD_DATA, serial_loop
from lqlms.engine.state import FilterState, make_record
from lqlms.parameters import check_finite, check_number, check_samples
from lqlms.rules import LqLMS, Rule

MAX_TAPS = 2**20
MAX_HISTORY_BYTES = 2**32
_DOUBLE = np.dtype(float)
_MEMORY_TYPES: dict[Any, Any] = {}


class DivergenceWarning(RuntimeWarning):
    """A filter diverged. The message gives the likely cause."""


class Result:
    """What a filter did with one block of samples."""

    __slots__ = ("_record", "_samples", "_values", "diagnosis", "history", "rule")

    def __init__(self, values: np.ndarray, samples: int, rule: Rule) -> None:
        self._values, self._samples = values, samples
        self._record: tuple[bytes, np.dtype, list[str]] | None = None
        self.rule = rule  #: The rule as it ran, with the default step filled in.
        self.history: np.ndarray | None = None  #: On request, rows of weights from before their updates.
        self.diagnosis = ""  #: The likely cause, if the filter diverged.

    @property
    def output(self) -> np.ndarray:
        """The filter's output, from before each update."""
        return self._values[: self._samples]

    @property
    def error(self) -> np.ndarray:
        """The desired signal less the output."""
        return self._values[self._samples : 2 * self._samples]

    @property
    def weights(self) -> np.ndarray:
        """The weights after the last update, newest tap first."""
        return self._values[2 * self._samples :].copy()

    @property
    def state(self) -> dict[str, Any]:
        """The numbers that the rule keeps besides its weights, after the last update."""
        if self._record is None:
            return {}
        contents, layout, names = self._record
        return {name: np.frombuffer(contents, layout)[name].item() for name in names}

    @property
    def diverged(self) -> bool:
        return bool(self.diagnosis)

    def __repr__(self) -> str:
        return f"<Result of {self.rule!r}: {self._samples} samples{', diverged' * self.diverged}>"


class Filter:
    """An adaptive filter that keeps its state between blocks. Any split of a signal gives the same answer.

    Args:
        rule: The update rule.
        taps: The filter's length. It may be left out if `weights` is given.
        weights: The starting weights, newest tap first. Zero by default.
        past: The input from before the first block, oldest first. Silence by default.
        history: True keeps the weights at every sample, and n keeps them at samples 0, n, 2n, …
        seed: Seeds the choice among tied taps at q = ∞.
        warn: Whether to issue a `DivergenceWarning`, besides marking the results.

    It computes in the type of its data, and in float64 for integers.
    """

    def __init__(
        self,
        rule: Rule,
        taps: int | None = None,
        *,
        weights: ArrayLike | None = None,
        past: ArrayLike | None = None,
        history: bool | int = False,
        seed: int = 0,
        warn: bool = True,
    ) -> None:
        if not isinstance(rule, Rule):
            raise ValueError(f"rule must be a rule such as LqLMS(q=2); got {rule!r:.60}")
        start = None if weights is None else check_finite("weights", check_samples("weights", weights))
        if taps is None and start is not None:
            taps = len(start)
        self.taps: int = check_number("taps", taps, (1, MAX_TAPS), whole=True)
        if start is not None and len(start) != self.taps:
            raise ValueError(f"weights must have one entry for each of the {taps} taps; got {len(start)}")
        self.rule = rule.resolved(self.taps)
        self._state_names = _state_names(self.rule, self.taps)
        self._start = np.zeros(self.taps) if start is None else start.copy()
        self._past = np.empty(0) if past is None else check_finite("past", check_samples("past", past)).copy()
        self.history = history
        self._seed: int = check_number("seed", seed, (0, None), whole=True)
        self._warn = warn
        self.reset()

    def reset(self) -> None:
        """Go back to the starting weights and delay line."""
        self._state: FilterState | None = None
        self._dtype: np.dtype | None = None
        self._weights = self._start
        self._memory: Any = None
        self.samples = 0  #: How many samples have been processed.
        self.diagnosis = ""  #: The likely cause, if the filter has diverged.

    @property
    def weights(self) -> np.ndarray:
        """The present weights, newest tap first."""
        return self._weights[-self.taps :].copy()

    @property
    def diverged(self) -> bool:
        return bool(self.diagnosis)

    @property
    def history(self) -> int:
        """The spacing of the weight history, 0 for none. It can be changed between blocks."""
        return self._every

    @history.setter
    def history(self, every: bool | int) -> None:
        every = int(every) if isinstance(every, bool) else every
        self._every: int = check_number("history", every, (0, 2**62), whole=True)

    @property
    def state(self) -> dict[str, Any]:
        """The present values of the numbers that the rule keeps besides its weights."""
        record = first_record(self.rule, self.taps, _DOUBLE) if self._state is None else self._state.record
        return {name: record[name].item() for name in self._state_names}

    def process(self, x: ArrayLike, d: ArrayLike) -> Result:
        """Filter a block of the input `x`, adapting toward the desired signal `d`."""
        if not (
            type(x) is type(d) is np.ndarray
            and x.dtype is d.dtype is self._dtype
            and x.strides == d.strides == self._strides
            and len(x) == len(d)
        ):
            x, d = self._admit(x, d)
        size = len(x)
        values = np.empty(2 * size + self.taps, self._dtype)
        history = self._allocate_history(size) if self._every else self._no_history
        try:
            status = self._loop(*self._arrays, x, d, values, history, self._every)
        except IndexError as error:
            self.reset()  # it is halfway through a sample
            raise out_of_range(self.rule, self.taps, error) from None
        if status == BAD_DATA:
            self._check_range(x, d, x.dtype)
            raise ValueError(f"x and d must stay below {Range(x.dtype).largest_sample:g} in size")
        result = Result(values, size, self.rule)
        self._weights = values if size < 4096 else result.weights
        self.samples += size
        if self._state_names:
            record = self._arrays[0]
            result._record = record.tobytes(), record.dtype, self._state_names
        if self._every:
            result.history = history
        if status or self.diagnosis:
            result.diagnosis = self._diagnose(bool(status))
        return result

    def _admit(self, x: Any, d: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check and cast a block, and get ready for its type."""
        x, d = check_samples("x", x), check_samples("d", d)
        if len(x) != len(d):
            raise ValueError(f"x and d must have the same length; got {len(x)} and {len(d)} samples")
        dtype = np.promote_types(x.dtype, d.dtype)
        if self.samples and self._dtype is not None:
            dtype = np.promote_types(dtype, self._dtype) if len(x) else self._dtype
        elif self._start.dtype.kind == "c" or self._past.dtype.kind == "c":
            dtype = np.promote_types(dtype, np.complex64)
        if self._dtype is None or dtype != self._dtype:
            if dtype.kind == "c" and not self.rule.accepts_complex:
                raise ValueError(f"{type(self.rule).__name__} takes real data only; got {dtype}")
            if self.samples:
                self._check_range(x, d, dtype)
            self._prepare(dtype)
        if not len(x):
            return np.empty(0, dtype), np.empty(0, dtype)
        return x.astype(dtype, copy=False), d.astype(dtype, copy=False)

    def _prepare(self, dtype: np.dtype) -> None:
        rule = self.rule
        if self._state is None or not self.samples:
            start, span = self._start.astype(dtype), self.taps + rule.lookback
            record = first_record(rule, self.taps, dtype)
            state = FilterState(record, start, self._past, span, self._seed)
            memory = rule.make_memory(self.taps, dtype)
        else:
            state = copy.copy(self._state)
            state.widen(dtype, first_record(rule, self.taps, dtype))
            memory = rule.carried_memory(self._memory, rule.make_memory(self.taps, dtype))
        self._loop = loop_for(serial_loop, rule, self.taps, dtype, memory)
        self._state, self._memory, self._arrays = state, memory, (*state.arrays, memory)
        self._dtype, self._strides = dtype, (dtype.itemsize,)
        self._no_history = np.empty((0, self.taps), dtype)

    def _check_range(self, x: np.ndarray, d: np.ndarray, dtype: np.dtype) -> None:
        for name, samples in ("x", x), ("d", d):
            check_finite(name, samples, Range(dtype).largest_sample)

    def _allocate_history(self, size: int) -> np.ndarray:
        rows = len(range(-self.samples % self._every, size, self._every))
        if rows * self.taps * self._strides[0] > MAX_HISTORY_BYTES:
            raise ValueError(
                f"history of {rows:,} rows of {self.taps} taps is over the limit of "
                f"{MAX_HISTORY_BYTES >> 30} GiB; pass history=n to keep every nth row"
            )
        return np.empty((rows, self.taps), self._dtype)

    def _diagnose(self, diverged: bool) -> str:
        if not diverged:
            self.diagnosis = ""
        elif not self.diagnosis:
            assert self._state is not None
            record = self._state.record[0]
            cause = self.rule.explain_divergence(self.taps, record["_input_energy"] / record["_seen"])
            self.diagnosis = f"The filter diverged. {cause}"
            if self._warn:
                warnings.warn(self.diagnosis, DivergenceWarning, stacklevel=3)
        return self.diagnosis

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle carries on from the same point. It finds its compiled loop again."""
        return {name: value for name, value in vars(self).items() if name not in ("_loop", "_arrays")}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(copy.deepcopy(attributes))
        self._state_names = _state_names(self.rule, self.taps)
        if self._dtype is not None:
            self._prepare(self._dtype)


@functools.lru_cache(maxsize=256)
def first_record(rule: Rule, taps: int, dtype: np.dtype) -> np.ndarray:
    """The rule's record before the first sample. It is shared, so change only a copy."""
    return make_record(rule.fields(taps), taps, taps + rule.lookback, dtype)


def loop_for(compile_: Any, rule: Rule, taps: int, dtype: np.dtype, memory: Any) -> Any:
    """The rule in the serial or the interleaved loop, for memory like this."""
    layout = type(memory), *[(part.dtype, part.ndim, part.flags.num) for part in memory_parts(rule, memory)]
    if layout not in _MEMORY_TYPES:  # asking Numba takes longer than filtering 5,000 samples
        _MEMORY_TYPES[layout] = numba.typeof(memory)
    return _loop(compile_, rule, taps, dtype, layout)


@functools.lru_cache(maxsize=256)
def _loop(compile_: Any, rule: Rule, taps: int, dtype: np.dtype, layout: Any) -> Any:
    record, guarded = first_record(rule, taps, dtype).dtype, "regularization" in rule.fields(taps)
    return compile_(rule.kernel(), record, dtype, _MEMORY_TYPES[layout], guarded)


def out_of_range(rule: Rule, taps: int, error: IndexError) -> ValueError:
    """Only a user's hook can index out of range."""
    sizes = f"w has {taps} entries and x has {taps + rule.lookback}"
    return mistake(rule.kernel().hooks[0], f"{error}; {sizes}, which lookback extends")


@functools.lru_cache(maxsize=256)
def _state_names(rule: Rule, taps: int) -> list[str]:
    fields = rule.fields(taps)  # this checks a user's initial_state
    own = rule.initial_state(taps).keys() - {*rule.settings, "regularization", "output_allowance"}
    return [name for name in fields if name in own and not name.startswith("_")]


def memory_parts(rule: Rule, memory: Any) -> tuple[np.ndarray, ...]:
    if memory is None:
        return ()
    parts = memory if isinstance(memory, tuple) else (memory,)
    if not all(type(part) is np.ndarray for part in parts):
        raise ValueError(
            f"{type(rule).__name__}.make_memory must return an array or a tuple of arrays; got {memory!r:.60}"
        )
    return parts


def adapt(rule: Rule, x: ArrayLike, d: ArrayLike, taps: int | None = None, **options: Any) -> Result:
    """Adapt a filter so that its output on `x` follows `d`. The options are those of `Filter`."""
    return Filter(rule, taps, **options).process(x, d)


def direction(x: ArrayLike, q: float = 2.0, *, seed: int = 0) -> np.ndarray:
    """F_q of the delay line `x`: the change of least Lp norm that raises the output by 1."""
    line = check_finite("x", check_samples("x", x), np.finfo(float).max)
    rule = LqLMS(q=q, mu=1, regularization=0)
    if not len(line):
        raise ValueError("x must hold at least one sample; got none")
    largest = np.abs(line).max() or 1
    signal = line[::-1] / largest
    one = np.ones(1, line.dtype)
    return adapt(rule, signal[-1:], one, len(line), past=signal[:-1], seed=seed).weights / largest
