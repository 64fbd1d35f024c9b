"""One sample of the fixed-point filter.

Words are held in doubles, which vectorise better than wide integers. Every operation is arranged to be
exact in 53 bits, so the result is that of integer arithmetic. Data are counted in their own last place.
All compiled parts are in this file, because the compile cache watches only the file that holds the hook.
"""

import functools
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from lqlms.engine import inline
from lqlms.engine.arithmetic import copy, dot, sgn
from lqlms.engine.compiling import rarely
from lqlms.engine.simd import (
    VECTOR_BYTES,
    add,
    call_llvm,
    first,
    load,
    multiply_add,
    scaled,
    splat,
    store,
    total,
    window,
)
from lqlms.engine.windows import at

WIDTH = VECTOR_BYTES // 8
SLACK = 2 * WIDTH  # the room behind the taps that whole vectors may touch
AHEAD = 512  # how many input words fit in front of the delay line
FACTOR_BITS = 16
TABLE_STEPS, TABLE_ONE = 4096, 2**15
STALE = -1.0
JUST_BELOW_HALF = 0.5 - 2.0**-54  # the one double below 2⁵² whose sum with a half rounds up to a whole number
OPENING, MEMORY = 32, 2**20  # in samples
RISE, USELESS = 6.0, 15 / 16
OVERLOAD_SHARE, OVERLOAD_SAMPLES = 0.1, 256

PLAIN, PEAK_POWER, POWER, SIGN, TABLE, LARGEST = range(6)  # how the direction and its norm are formed

INPUT, DESIRED, OUTPUT, ERROR, WEIGHTS = range(5)
SATURATIONS = ("input", "desired", "output", "error", "weights")
REGISTERS = {
    "overloaded_at": -1,
    "next_output": 0.0,  # before it is cut to a whole word
    "sure_within": STALE,  # its rounding errors are harmless while its fraction is this close to a half
    **dict.fromkeys(
        ["position", "words_ahead", "norm_high", "norm_low", "ties", "tap", "draw", "in_spare"], 0
    ),
    **dict.fromkeys(["largest", "peak_norm", "level", "overload", "loudest", "weight_bound"], 0.0),
    **dict.fromkeys(["heard", "heard_input", "heard_desired", "heard_error", "rise_mark"], 0.0),
}


@intrinsic
def _floor(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: call_llvm(builder, "floor", *args)


@intrinsic
def _split_product(_: Any, a: Any, b: Any) -> Any:
    """A whole number near a·b, and exactly what is left over."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        units = call_llvm(builder, "floor", builder.fmul(*args))
        rest = call_llvm(builder, "fma", *args, builder.fneg(units))
        return context.make_tuple(builder, signature.return_type, [units, rest])

    return types.UniTuple(a, 2)(a, a), generate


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
    """⌊value + half⌋, exactly."""
    return np.floor(value + half) * (value != JUST_BELOW_HALF)


@inline
def _quantise(self: Any, sample: Any) -> float:
    return whole(sample * self.data_scale, self.half)


@inline
def _clamp(self: Any, value: float) -> float:
    return max(min(value, self.data_top), -self.data_limit)


@inline
def _saturate(self: Any, value: float, kind: int) -> float:
    word = _clamp(self, value)
    if word != value:
        _count(self, kind)
    return word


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
    bottom, top, bound = -self.weight_limit, self.weight_top, 0.0
    for i in range(len(weights)):
        if not bottom <= weights[at(i)] <= top:
            weights[at(i)] = top if weights[at(i)] > 0 else bottom
            self.sure_within = STALE
            _count(self, WEIGHTS)
        bound = max(bound, abs(weights[at(i)]))
    self.weight_bound = bound


@inline
def _output(self: Any, weights: Any, line: Any) -> float:
    """Round the sum that the last update made. There are zeros behind the weights."""
    y = np.floor(self.next_output)
    if not rarely(abs(self.next_output - y - 0.5) > self.sure_within):
        return y
    self.sure_within = 0.5 - self.rounding_share * self.loudest
    # Long words need over 53 bits, and this once that could change the result. Or the sum is stale.
    units = rests = splat(line, 0)
    for i in range(0, len(line), WIDTH):
        unit, rest = _split_product(load(weights, i), load(line, i))
        units, rests = add(units, unit), add(rests, rest)
    return total(units) + np.floor(total(rests) + self.half)


@inline
def _move_vector(weights: Any, i: int, h: Any, factors: Any, line: Any, sums: Any, hurry: bool) -> Any:
    """`hurry` adds the changes' terms to the old weights', which is more work but is done sooner."""
    (gains, halves, place), old, x = factors, load(weights, i), load(line, i - 1)
    changes = _floor(multiply_add(gains, h, halves))
    new = multiply_add(changes, splat(weights, place), old)
    store(weights, i, new)
    if hurry:
        return multiply_add(changes, scaled(x, place), multiply_add(old, x, sums))
    return multiply_add(new, x, sums)


@inline
def _move_all(self: Any, weights: Any, gain: float, h: Any, line: Any) -> float:
    """Add gain·h to the weights, in last places. Returns the next output's sum."""
    factors = splat(h, gain), splat(h, self.half), self.weight_place
    taps, i, even, odd = len(h), 0, first(factors[1], 1), splat(h, 0)
    while i + 2 * WIDTH < taps:
        even = _move_vector(weights, i, load(h, i), factors, line, even, False)
        odd = _move_vector(weights, i + WIDTH, load(h, i + WIDTH), factors, line, odd, False)
        i += 2 * WIDTH
    if i + WIDTH < taps:
        odd = _move_vector(weights, i, load(h, i), factors, line, odd, True)
        i += WIDTH
    return total(add(_move_vector(weights, i, first(load(h, i), taps - i), factors, line, even, True), odd))


@inline
def _move_one(self: Any, weights: Any, gain: float, tap: int, line: Any) -> float:
    """The same, for a direction that is one tap's sign."""
    ahead = window(line, -1, len(line))
    unmoved = dot(weights, ahead)
    change = np.floor(gain * sgn(line[at(tap)]) + self.half) * self.weight_place
    weights[at(tap)] += change
    return unmoved + change * ahead[at(tap)] + self.half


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
    if form != TABLE:
        return sgn(sample)
    return sgn(sample) * table[at(np.ceil(abs(sample) * TABLE_STEPS / max(self.largest, 1.0)))]


@inline
def _read_ahead(self: Any, x: Any, lines: Any) -> bool:
    """Turn the samples that the engine has ready into words. True if the delay line had to be laid anew."""
    count = self.words_ahead = min(self._ready + 1, AHEAD)
    is_new = self.position <= count
    if is_new:
        self.position = AHEAD + 1
    size = count + self.taps * is_new
    samples, words = window(x, 1 - count, size), window(lines, self.position - count, size)
    loudest = np.float64(self.loudest).view(np.int64)  # the bits sort alike, and their maximum vectorises
    for i in range(size):
        word = words[at(i)] = _clamp(self, _quantise(self, samples[at(i)]))
        loudest = max(loudest, np.float64(abs(word)).view(np.int64))
    self.loudest, self.sure_within = np.int64(loudest).view(np.float64), STALE
    return is_new


@inline
def _listen(self: Any, form: int, line: Any, h: Any, table: Any, is_new: bool) -> None:
    """Take in line[0]. The sample that leaves is still behind the line, and its direction behind `h`."""
    taps, largest = len(line), self.largest
    sample, leaving = line[0], line[at(taps)]
    if form >= TABLE:
        _track_largest(self, line, leaving)
    if form == PLAIN:
        return
    self.level += abs(sample) - abs(leaving)
    if form == LARGEST:
        return
    if rarely(is_new) or (form == TABLE and self.largest != largest):
        self.norm_high = self.norm_low = 0
        for i in range(taps):
            h[at(i)] = _direction(self, form, table, line[at(i)])
            _add_to_norm(self, int(h[at(i)]) * int(line[at(i)]))
    else:
        if form > POWER:
            h[0] = _direction(self, form, table, sample)
        _add_to_norm(self, int(h[0]) * int(sample) - int(h[at(taps)]) * int(leaving))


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
    if rarely(self.heard == MEMORY):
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
def _begin(self: Any, w: Any, x: Any, weights: Any, start: Any) -> None:
    """Quantise the starting weights, and take in the samples from before the first."""
    taps = len(w)
    self.draw = self._seed & 0xFFFFFFFF
    for i in range(taps):
        weights[i] = whole(w[i] / self.weight_place, self.half) * self.weight_place
    _saturate_weights(self, weights)
    copy(start, weights)
    for i in range(1, taps):
        sample = _saturate(self, _quantise(self, x[i]), INPUT)
        self.level += abs(sample)
        self.heard_input += abs(sample)
        self.heard += sample != 0


@inline
def _step(self: Any, form: int, w: Any, x: Any, d: Any, memory: Any) -> float:
    """Single precision is too short for the weights, so then they live in `spare` and `w` only shows them."""
    spare, start, lines, directions, table = memory
    taps, single = len(w), w.itemsize < 8
    weights = window(_in_doubles(w, spare), 0, taps)
    is_new = False
    if rarely(self.words_ahead == 0):
        if self.in_spare and not single:
            copy(w, spare)
        self.in_spare = single
        if self.sample == 0:
            _begin(self, w, x, weights, start)
        is_new = _read_ahead(self, x, lines)
    self.words_ahead -= 1
    self.position -= 1
    line, scale = window(lines, self.position, taps), self.step_size
    h, sample = line if form <= POWER else window(directions, self.position, taps), line[0]
    _listen(self, form, line, h, table, is_new)
    guarded = form > PEAK_POWER and self.quiet > 0
    if guarded:
        if rarely(_opening_was_noise(self, sample)):
            self.heard_error, self.weight_bound, self.sure_within = self.heard_desired, np.inf, STALE
            copy(weights, start)
        scale = _guarded_step(self)
    if form != PLAIN:
        norm = _norm(self, form)
        scale = leading(scale / norm) if norm else 0.0

    desired, y = np.floor(d * self.data_scale + self.half), _output(self, weights, line)
    error = desired - y
    # A branch keeps saturation and the one hard case of rounding out of the path from sample to sample.
    may_saturate = max(abs(sample), abs(desired), abs(y), abs(error)) >= self.data_top
    if rarely(may_saturate) or rarely(d * self.data_scale == JUST_BELOW_HALF):
        _saturate(self, _quantise(self, x[0]), INPUT)  # to count it
        desired, y = _saturate(self, _quantise(self, d), DESIRED), _saturate(self, y, OUTPUT)
        error = _saturate(self, desired - y, ERROR)
    # The inner cut only fixes the products' order.
    gain = leading(error * (self.plain_gain if form == PLAIN else leading(scale * self.gain_scale)))
    if form == LARGEST:
        self.next_output = _move_one(self, weights, gain, _draw_tap(self, line), line)
    else:
        self.next_output = _move_all(self, weights, gain, h, line)

    # The weights need a look only when the sum of their largest possible moves could reach the limit.
    reach = self.loudest if form <= POWER else TABLE_ONE if form == TABLE else 1.0
    self.weight_bound += (abs(gain) * reach + 1.0) * self.weight_place
    if rarely(self.weight_bound >= self.weight_top):
        _saturate_weights(self, weights)
    if single:
        copy(w, weights)
    if guarded:
        self.heard_desired += abs(desired)
        self.heard_error += abs(error)
    if rarely(self.overload > 1e-3):
        # Saturation keeps a failing filter's error too small for the engine's own test to notice.
        self.overload *= 1 - 1 / OVERLOAD_SAMPLES
        self.output_allowance = -np.inf if self.overload > OVERLOAD_SHARE else 0.0
    return y * self.data_place


@functools.cache
def step_hook(form: int) -> Any:
    """The `step` of one form. As a constant, the form costs no branches."""

    def step(self: Any, w: Any, x: Any, d: Any, memory: Any) -> float:
        return _step(self, form, w, x, d, memory)

    return step
