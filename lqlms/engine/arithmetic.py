"""Arithmetic on samples and on whole delay lines, for real and complex data alike."""

from typing import Any

import numpy as np

from lqlms.engine.compiling import inline
from lqlms.engine.simd import (
    add,
    conjugated,
    empty_sum,
    first,
    load,
    multiply_add,
    scaled,
    splat,
    store,
    total,
    width,
)


@inline
def abs2(value: Any) -> Any:
    """|value|² in double precision, so that no float32 sample overflows."""
    return (value * 1.0 * np.conj(value * 1.0)).real


@inline
def sgn(value: Any) -> Any:
    """conj(value)/|value|, and 0 at 0. For real numbers this is the sign."""
    return np.conj(np.sign(value))


@inline
def _require_as_long(first: Any, second: Any) -> None:
    if len(second) < len(first):
        raise IndexError("the last array is shorter than the first")


@inline
def copy(target: Any, source: Any) -> None:
    for i in range(len(target)):
        target[np.uintp(i)] = source[np.uintp(i)]


@inline
def dot(a: Any, b: Any) -> Any:
    """Σ a[i]·b[i] over the length of `a`, with no conjugate. Both are contiguous and of one type."""
    _require_as_long(a, b)
    size, step = len(a), width(a)
    whole, rest = size & -step, a.dtype.type(0)
    # The odd taps have a sum of their own, so that a short filter waits for as few additions as can be.
    for i in range(step - 1):
        if whole + i < size:
            rest += a[np.uintp(whole + i)] * b[np.uintp(whole + i)]
    if not whole:
        return rest
    sum0, i = multiply_add(load(a, 0), load(b, 0), empty_sum(a)), step
    if 4 * step <= whole:
        sum1 = sum2 = sum3 = empty_sum(a)
        while i + 3 * step <= whole:
            sum1 = multiply_add(load(a, i), load(b, i), sum1)
            sum2 = multiply_add(load(a, i + step), load(b, i + step), sum2)
            sum3 = multiply_add(load(a, i + 2 * step), load(b, i + 2 * step), sum3)
            i += 3 * step
            if i == whole:
                break
            sum0 = multiply_add(load(a, i), load(b, i), sum0)
            i += step
        sum0 = add(add(sum0, sum1), add(sum2, sum3))
    for _ in range(2):
        if i < whole:
            sum0 = multiply_add(load(a, i), load(b, i), sum0)
            i += step
    return total(sum0) + rest


@inline
def _add(target: Any, factor: Any, source: Any, conjugate: bool) -> None:
    _require_as_long(target, source)
    size, step = len(target), width(target)
    factors = splat(target, factor)
    i = 0
    while i + step <= size:
        terms = conjugated(load(source, i)) if conjugate else load(source, i)
        store(target, i, multiply_add(factors, terms, load(target, i)))
        i += step
    for rest in range(step - 1):
        if i + rest < size:
            term = source[np.uintp(i + rest)]
            target[np.uintp(i + rest)] += factor * (np.conj(term) if conjugate else term)


@inline
def add_scaled(target: Any, factor: Any, source: Any) -> None:
    """target += factor·source over the length of `target`. Both are contiguous and of one type."""
    _add(target, factor, source, False)


@inline
def add_conjugate(target: Any, factor: Any, source: Any) -> None:
    """target += factor·conj(source), which is the LMS update on real and complex data alike."""
    _add(target, factor, source, True)


@inline
def _update_vector(form: Any, w: Any, i: int, factors: Any, h: Any, x: Any, sums: Any) -> Any:
    (leaks, conjugates, ahead), (keep, gains) = form, factors
    old = scaled(load(w, i), keep) if leaks else load(w, i)
    new = multiply_add(gains, conjugated(h) if conjugates else h, old)
    store(w, i, new)
    if ahead:
        return multiply_add(old, x, sums[0]), multiply_add(h, x, sums[1])
    return multiply_add(new, x, sums[0]), sums[1]


@inline
def update_and_filter(form: Any, w: Any, keep: Any, gain: Any, h: Any, x: Any) -> Any:
    """Do w ← keep·w + gain·h and return w·x, in one pass. All three have a vector of slack behind them.

    `form` says whether `keep` applies, whether to conjugate h, and whether to work ahead, which gives
    (old w)·x + gain·(h·x). Neither sum waits for the gain, which is what limits a short real filter.
    """
    size, step, factors = len(w), width(w), (keep, splat(w, gain))
    even = odd = (empty_sum(w), empty_sum(w))
    i = 0
    if size > 2 * step:
        while i + 2 * step < size:
            even = _update_vector(form, w, i, factors, load(h, i), load(x, i), even)
            i += step
            odd = _update_vector(form, w, i, factors, load(h, i), load(x, i), odd)
            i += step
        even = (add(even[0], odd[0]), add(even[1], odd[1]))
    if i + step < size:
        even = _update_vector(form, w, i, factors, load(h, i), load(x, i), even)
        i += step
    even = _update_vector(form, w, i, factors, first(load(h, i), size - i), load(x, i), even)
    return total(even[0]) + gain * total(even[1]) if form[2] else total(even[0]) * 1.0
