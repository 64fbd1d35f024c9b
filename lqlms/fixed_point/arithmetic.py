"""One sample of the fixed-point filter.

Words are held in doubles, which vectorise better than wide integers. Every operation is arranged to be
exact in 53 bits, so the result is that of integer arithmetic. Data are counted in their own last place.
All compiled parts are in this file, because the compile cache watches only the file that holds the hook.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lqlms.engine import inline
from lqlms.engine.arithmetic import copy
from lqlms.engine.simd import (
    VECTOR_BYTES,
    Vector,
    add,
    first,
    load,
    multiply_add,
    splat,
    store,
    total,
    window,
)
from lqlms.engine.windows import at

WIDTH = VECTOR_BYTES // 8
SLACK = 2 * WIDTH  # the room behind the taps that whole vectors may touch
FACTOR_BITS = 16
TABLE_STEPS, TABLE_ONE = 4096, 2**15
OPENING, MEMORY = 32, 2**20  # in samples
RISE, USELESS = 6.0, 15 / 16
OVERLOAD_SHARE, OVERLOAD_SAMPLES = 0.1, 256

PLAIN, PEAK_POWER, POWER, SIGN, TABLE, LARGEST = range(6)  # how the direction and its norm are formed

INPUT, DESIRED, OUTPUT, ERROR, WEIGHTS = range(5)
SATURATIONS = ("input", "desired", "output", "error", "weights")
REGISTERS = {
    "overloaded_at": -1,
    "older_terms": np.nan,  # the next output less its newest tap's term, or NaN if that is not known
    **dict.fromkeys(["head", "norm_high", "norm_low", "ties", "tap", "draw", "in_spare"], 0),
    **dict.fromkeys(["largest", "peak_norm", "level", "overload", "loudest", "weight_bound"], 0.0),
    **dict.fromkeys(["heard", "heard_input", "heard_desired", "heard_error", "rise_mark"], 0.0),
}


def _call(builder: Any, name: str, args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{WIDTH}f64"), args
    )


@intrinsic
def _floor(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: _call(builder, "llvm.floor", args)


@intrinsic
def _split_product(_: Any, a: Any, b: Any) -> Any:
    """A whole number near a·b, and exactly what is left over."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        units = _call(builder, "llvm.floor", [builder.fmul(*args)])
        rest = _call(builder, "llvm.fma", [*args, builder.fneg(units)])
        return context.make_tuple(builder, signature.return_type, [units, rest])

    return types.UniTuple(a, 2)(a, a), generate


@intrinsic
def _newest(_: Any, line: Any) -> Any:
    """A line's first vector, read element by element: one load would stall on the stores just made."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(line)(context, builder, args[0]).data
        vector = signature.return_type.llvm(None)
        for index in map(ir.IntType(32), range(WIDTH)):
            sample = builder.load_atomic(builder.gep(data, [index]), "monotonic", 8)  # so that none merge
            vector = builder.insert_element(vector, sample, index)
        return vector

    return Vector(line.dtype)(line), generate


@intrinsic
def _delayed(_: Any, vector: Any) -> Any:
    """Each element one place later, after a zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [WIDTH, *range(WIDTH - 1)])
        return builder.shuffle_vector(args[0], vector.llvm(None), order)

    return vector(vector), generate


@intrinsic
def _in_doubles(_: Any, w: Any, spare: Any) -> Any:
    """`w` if it holds doubles, else `spare`."""
    return spare(w, spare), lambda _, __, ___, args: args[w.dtype != types.float64]


@inline
def leading(value: Any) -> Any:
    """`value` cut toward zero to its leading 16 bits: a normalized mantissa and a shift."""
    return np.int64(np.float64(value).view(np.int64) & -(1 << 53 - FACTOR_BITS)).view(np.float64)


@inline
def whole(value: Any, half: float) -> Any:
    """⌊value + half⌋. Dropping all but one bit of the fraction first keeps the sum exact."""
    return np.floor(np.floor(2.0 * value) * 0.5 + half)


@inline
def _saturate(self: Any, value: float, kind: int) -> float:
    """A data word. Saturation is rare, and a branch keeps it out of the path from one sample to the next."""
    if abs(value + 0.5) < self.data_limit:
        return value
    _count(self, kind)
    return self.data_limit - 1.0 if value > 0 else -self.data_limit


@inline
def _count(self: Any, kind: int) -> None:
    self.saturated_input += kind == INPUT
    self.saturated_desired += kind == DESIRED
    self.saturated_output += kind == OUTPUT
    self.saturated_error += kind == ERROR
    self.saturated_weights += kind == WEIGHTS
    self.overload += (self.overloaded_at != self.sample) / OVERLOAD_SAMPLES
    self.overloaded_at = self.sample


@inline
def _saturate_weights(self: Any, weights: Any) -> None:
    bottom, top, bound = -self.weight_limit, self.weight_limit - self.weight_place, 0.0
    for i in range(len(weights)):
        if not bottom <= weights[at(i)] <= top:
            weights[at(i)] = top if weights[at(i)] > 0 else bottom
            self.older_terms = np.nan
            _count(self, WEIGHTS)
        bound = max(bound, abs(weights[at(i)]))
    self.weight_bound = bound


@inline
def _output(self: Any, weights: Any, line: Any, sample: float) -> float:
    """Finish the sum that the last update began. There are zeros behind the weights."""
    estimate = self.older_terms + (weights[0] * sample + self.half)
    y = np.floor(estimate)
    if abs(estimate - y - 0.5) <= 0.5 - self.rounding_share * self.loudest:
        return y
    # Long words need over 53 bits, and this once that could change the result. Or no sum was begun.
    units = rests = splat(line, 0)
    for i in range(0, len(line), WIDTH):
        unit, rest = _split_product(load(weights, i), load(line, i))
        units, rests = add(units, unit), add(rests, rest)
    return total(units) + np.floor(total(rests) + self.half)


@inline
def _moved(dense: bool, weights: Any, i: int, h: Any, factors: Any) -> Any:
    (gains, halves, places), vector = factors, load(weights, i)
    if dense:
        vector = multiply_add(_floor(multiply_add(gains, h, halves)), places, vector)
        store(weights, i, vector)
    return vector


@inline
def _move(self: Any, form: int, weights: Any, gain: float, h: Any, line: Any) -> None:
    """Add gain·h to the weights, in last places, unless h is one tap. Also begin the next output's sum."""
    factors = splat(h, gain), splat(h, self.half), splat(h, self.weight_place)
    taps, i, dense, newest = len(h), 0, form != LARGEST, _newest(line)
    moves, older = _newest(h) if dense and form > POWER else newest, _delayed(newest)
    sum0 = sum1 = sum2 = sum3 = splat(h, 0)
    while i + WIDTH < taps:
        ahead = multiply_add(_moved(dense, weights, i, moves, factors), older, sum0)
        # With no update to wait for, more sums are needed to keep the processor busy.
        sum0, sum1, sum2, sum3 = (sum1, ahead, sum2, sum3) if dense else (sum1, sum2, sum3, ahead)
        i += WIDTH
        moves, older = load(h, i), load(line, i - 1)
    last = _moved(dense, weights, i, first(moves, taps - i), factors)
    self.older_terms = total(
        add(multiply_add(last, older, sum0), sum1 if dense else add(sum1, add(sum2, sum3)))
    )


@inline
def _add_to_norm(self: Any, product: int) -> None:
    """Integer sums are exact, so unlike floating-point ones they can be subtracted from."""
    low = self.norm_low + (product & 0xFFFFFFFF)
    self.norm_high += (product >> 32) + (low >> 32)
    self.norm_low = low & 0xFFFFFFFF


@inline
def _track_largest(self: Any, line: Any, leaving: float) -> None:
    """Keep the largest |x|, how many taps hold it, and the newest of them."""
    largest, ties, tap = self.largest, self.ties - (abs(leaving) == self.largest), self.tap + 1
    unseen = 1
    if ties <= 0 or self.sample == 0:
        largest, ties, unseen = 0.0, 0, len(line)
    for i in range(unseen - 1, -1, -1):
        size = abs(line[at(i)])
        if size >= largest:
            largest, ties, tap = size, (ties + 1 if size == largest else 1), i
    self.largest, self.ties, self.tap = largest, ties, tap


@inline
def _draw_tap(self: Any, line: Any) -> int:
    self.draw = (1664525 * self.draw + 1013904223) & 0xFFFFFFFF
    tap, skips = self.tap, self.draw * self.ties >> 32
    if self.ties == len(line):
        return skips
    while skips:
        tap += 1
        skips -= abs(line[at(tap)]) == self.largest
    return tap


@inline
def _direction(self: Any, form: int, table: Any, sample: float) -> float:
    if form <= POWER:
        return sample
    sign = (sample > 0) * 1.0 - (sample < 0) * 1.0
    if form != TABLE:
        return sign
    return sign * table[at(np.ceil(abs(sample) * TABLE_STEPS / max(self.largest, 1.0)))]


@inline
def _listen(self: Any, form: int, lines: Any, directions: Any, table: Any, sample: float) -> None:
    """Take in a sample. Each is stored twice, a ring apart, so that the delay line is contiguous."""
    taps, head, ring, largest = self.taps, self.head, self.taps + SLACK, self.largest
    leaving, leaving_direction = lines[at(head + taps)], directions[at(head + taps)]
    lines[at(head)] = lines[at(head + ring)] = sample
    if form >= TABLE:
        _track_largest(self, window(lines, head, taps), leaving)
    if form == PLAIN:
        return
    self.level += abs(sample) - abs(leaving)
    if form == LARGEST:
        return
    if self.sample == 0 or (form == TABLE and self.largest != largest):
        self.norm_high = self.norm_low = 0
        for i in range(head, head + taps):
            twin = i + ring if i < ring else i - ring
            h = directions[at(i)] = directions[at(twin)] = _direction(self, form, table, lines[at(i)])
            _add_to_norm(self, int(h) * int(lines[at(i)]))
    else:
        h = directions[at(head)] = directions[at(head + ring)] = _direction(self, form, table, sample)
        _add_to_norm(self, int(h) * int(sample) - int(leaving_direction) * int(leaving))


@inline
def _norm(self: Any, form: int) -> float:
    if form == LARGEST:
        return leading(self.largest)
    low = self.norm_low if self.norm_high < 2**20 else 0  # beyond that it could only round the sum up
    norm = leading(self.norm_high * 2.0**32 + low)
    if form == PEAK_POWER:
        norm = self.peak_norm = max(self.peak_norm, norm)
    return norm


@inline
def _guarded_step(self: Any) -> float:
    """μ, damped by the square of the delay line's level once that is below the threshold."""
    level, threshold = leading(self.level) * leading(self.heard), leading(self.heard_input) * self.quiet
    if level >= threshold:
        return self.step_size
    share = leading(leading(level) / leading(threshold))
    return leading(self.step_size * share * share)


@inline
def _opening_was_noise(self: Any, sample: float) -> bool:
    """Take in a sample. True if the input has risen far above an opening from which nothing was learned."""
    if self.heard == MEMORY:
        self.heard, self.heard_input = MEMORY / 2, np.floor(self.heard_input / 2)
        self.heard_desired, self.heard_error = (
            np.floor(self.heard_desired / 2),
            np.floor(self.heard_error / 2),
        )
    self.heard += 1.0
    self.heard_input += abs(sample)
    total, count = leading(self.heard_input), leading(self.heard)
    if self.sample < OPENING or (self.sample > OPENING and total <= self.rise_mark * count):
        return False
    self.rise_mark = RISE * leading(total / count)
    return self.sample > OPENING and self.heard_error > USELESS * leading(self.heard_desired)


@inline
def _begin(self: Any, w: Any, x: Any, weights: Any, start: Any, lines: Any) -> None:
    """Quantise the starting weights and the samples from before the first."""
    taps = len(w)
    self.draw = self._seed & 0xFFFFFFFF
    for i in range(taps):
        weights[i] = whole(w[i] / self.weight_place, self.half) * self.weight_place
    _saturate_weights(self, weights)
    copy(start, weights)
    for i in range(taps - 1):
        sample = lines[i] = lines[i + taps + SLACK] = _saturate(
            self, whole(x[i + 1] * self.data_scale, self.half), INPUT
        )
        self.loudest = max(self.loudest, abs(sample))
        self.level += abs(sample)
        self.heard_input += abs(sample)
        self.heard += sample != 0


@inline
def _step(self: Any, form: int, w: Any, x: Any, d: Any, memory: Any) -> float:
    """Single precision is too short for the weights, so then they live in `spare` and `w` only shows them."""
    spare, start, lines, directions, table = memory
    taps, single = len(w), w.itemsize < 8
    weights = window(_in_doubles(w, spare), 0, taps)
    if self.in_spare and not single:
        copy(w, spare)
    self.in_spare = single
    if self.sample == 0:
        _begin(self, w, x, weights, start, lines)
    sample = _saturate(self, whole(x[0] * self.data_scale, self.half), INPUT)
    desired = _saturate(self, whole(d * self.data_scale, self.half), DESIRED)
    head = self.head = (self.head or taps + SLACK) - 1
    _listen(self, form, lines, directions, table, sample)
    line, scale = window(lines, head, taps), self.step_size
    guarded = form > PEAK_POWER and self.quiet > 0
    if guarded:
        if _opening_was_noise(self, sample):
            self.heard_error, self.weight_bound, self.older_terms = self.heard_desired, np.inf, np.nan
            copy(weights, start)
        scale = _guarded_step(self)
    if form != PLAIN:
        norm = _norm(self, form)
        scale = leading(scale / norm) if norm else 0.0

    self.loudest = max(self.loudest, abs(sample))
    y = _saturate(self, _output(self, weights, line, sample), OUTPUT)
    error = _saturate(self, desired - y, ERROR)
    gain = leading(error * leading(scale * self.gain_scale))  # the inner cut only fixes the products' order
    if form == LARGEST:
        tap = at(_draw_tap(self, line))
        change = np.floor(gain * _direction(self, form, table, line[tap]) + self.half)
        weights[tap] += change * self.weight_place
    h = line if form <= POWER else window(directions, head, taps)
    _move(self, form, weights, gain, h, line)

    # The weights need a look only when the sum of their largest possible moves could reach the limit.
    reach = self.loudest if form <= POWER else TABLE_ONE if form == TABLE else 1.0
    self.weight_bound += (abs(gain) * reach + 1.0) * self.weight_place
    if self.weight_bound >= self.weight_limit - self.weight_place:
        _saturate_weights(self, weights)
    if single:
        copy(w, weights)
    if guarded:
        self.heard_desired += abs(desired)
        self.heard_error += abs(error)
    if self.overload > 1e-3:
        # Saturation keeps a failing filter's error too small for the engine's own test to notice.
        self.overload *= 1 - 1 / OVERLOAD_SAMPLES
        self.output_allowance = -np.inf if self.overload > OVERLOAD_SHARE else 0.0
    return y * self.data_place


@functools.cache
def step_hook(form: int) -> Any:
    """The `step` of one form. As a constant, the form costs no branches."""

    def step(self: Any, w: Any, x: Any, d: Any, memory: Any) -> float:
        return _step(self, form, w, x, d, memory)

    step.__qualname__ = f"step_{form}"  # the compile cache tells hooks apart by name
    return step
