"""The loops that stand in for array expressions in a user's `step`. They overlap and broadcast as NumPy does.

A loop takes one array as its `line`, and the other operands as a tuple of `values`. Its quick form is for
operands that `fit`: each is as long as the line and apart from it, and a divisor has an inverse.
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import ir
from numba.extending import overload

from lqlms.engine.arithmetic import copy, dot
from lqlms.engine.compiling import inline, rarely, register
from lqlms.engine.pipeline import SecondArgumentApart
from lqlms.engine.temporaries import take
from lqlms.engine.windows import at


def is_line(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1


@inline
def _require_alike(are_alike: bool) -> None:
    if not are_alike:
        raise IndexError("the arrays differ in length")


@inline
def require_to_fit(target: Any, source: Any) -> None:
    """Numba's `target += source` does not look at the shapes, and would read past the end."""
    fits = source.ndim <= target.ndim
    for axis in range(1, min(source.ndim, target.ndim) + 1):
        fits &= source.shape[-axis] in (1, target.shape[-axis])
    if not fits:
        raise IndexError("an array is updated in place from one of another shape")


@inline
def _extent(array: Any) -> tuple[Any, Any]:
    """The first address that an array takes up, and the one after its last."""
    first, reach = np.intp(array.ctypes.data), (len(array) - 1) * array.strides[0]
    return first + min(reach, 0), first + max(reach, 0) + array.itemsize


def _survey(values: Any, line: Any) -> Any:
    """The length that the arrays broadcast to, whether each is as long as `line`, and lies apart from it."""


@overload(_survey, strict=False, jit_options={"forceinline": True})
def _compile_survey(values: Any, line: Any) -> Any:
    def with_array(values: Any, line: Any) -> tuple[int, bool, bool]:
        array, (size, match, apart) = values[0], _survey(values[1:], line)
        _require_alike((len(array) == size) | (len(array) == 1) | (size == 1))
        (start, end), (line_start, line_end) = _extent(array), _extent(line)
        apart &= (start >= line_end) | (line_start >= end)
        return len(array) if size == 1 else size, match & (len(array) == len(line)), apart

    if not len(values):
        return lambda values, line: (len(line), True, True)
    return with_array if is_line(values[0]) else lambda values, line: _survey(values[1:], line)


@inline
def _entry(array: Any, i: int, fit: bool) -> Any:
    return array[at(i if fit or len(array) != 1 else 0)]


@inline
def _quotient(dividend: Any, divisor: Any, fit: bool) -> Any:
    return dividend * (1.0 / divisor) if fit else dividend / divisor


class Expression(NamedTuple):
    element: Any  # of (values, line, i, fit)
    has_inverse: Any  # of (values)


def _is_product(node: Any) -> bool:
    return isinstance(node, tuple) and node[0] is operator.mul


def expression(tree: Any, names: list[str], typemap: Any, step: Any) -> Expression:
    """Numba's tree as functions. `names` are those of `line`, and then of `values`.

    They are put together as text because nested functions would each have to be compiled. `step` is the part
    that `+=` adds, if any. Only there may a·b / c be a·b·(1/c): elsewhere it may matter that c / c is 1.
    """
    known, tests = {"entry": _entry, "quotient": _quotient}, []

    def spelled(node: Any) -> str:
        if isinstance(node, ir.Var):
            operand = f"values[{k - 1}]" if (k := names.index(node.name)) else "line"
            return f"entry({operand}, i, fit)" if is_line(typemap[node.name]) else operand
        is_constant, name = isinstance(node, ir.Const), f"known_{len(known)}"
        known[name] = node.value if is_constant else node[0]
        if is_constant:
            return name
        operands, last = [spelled(operand) for operand in node[1]], node[1][-1]
        by_number = isinstance(last, ir.Var) and isinstance(typemap[last.name], types.Float)
        if node is step and node[0] is operator.truediv and _is_product(node[1][0]) and by_number:
            tests.append(f"1e-300 < abs({operands[-1]}) < 1e300")
            return f"quotient({', '.join(operands)}, fit)"
        return f"{name}({', '.join(operands)})"

    texts = f"lambda values, line, i, fit: {spelled(tree)}", f"lambda values: {tests[0] if tests else True}"
    return Expression(*(inline(eval(text, known)) for text in texts))


def _filling(element: Any) -> Any:
    def fill(values: Any, result: Any, line: Any, fit: bool) -> None:
        if rarely(not fit):
            for i in range(len(result)):
                result[at(i)] = element(values, line, i, False)
        else:
            for i in range(len(result)):
                result[at(i)] = element(values, line, i, True)

    return register(fill, _nrt=False, pipeline_class=SecondArgumentApart)


def making(terms: Expression) -> Any:
    """A loop that returns a new array in `room`."""
    fill = _filling(terms.element)

    def make(line: Any, values: Any, room: Any) -> Any:
        size, match, _ = _survey(values, line)
        result = take(room, size)
        fill(values, result, line, match)
        return result

    return register(make, _nrt=True)


def assigning(terms: Expression) -> Any:
    element, has_inverse = terms

    @functools.partial(register, _nrt=False, pipeline_class=SecondArgumentApart)
    def in_place(values: Any, line: Any) -> None:
        for i in range(len(line)):
            line[at(i)] = element(values, line, i, True)

    # Inlined, its release of the array would be merged into the usual path.
    @functools.partial(register, _nrt=True, forceinline=False)
    def by_way_of_a_copy(values: Any, line: Any) -> None:
        result = np.empty_like(line)
        for i in range(len(line)):
            result[at(i)] = element(values, line, i, False)
        copy(line, result)

    def assign(line: Any, values: Any) -> Any:
        size, match, apart = _survey(values, line)
        if rarely(not (match & apart & has_inverse(values))):
            _require_alike(size == len(line))
            by_way_of_a_copy(values, line)
        else:
            in_place(values, line)
        return line

    return register(assign, _nrt=True)


def summing(terms: Expression, kind: Any) -> Any:
    element = terms.element

    def add_up(line: Any, values: Any) -> Any:
        (size, match, _), total = _survey(values, line), kind(0)
        if rarely(not match):
            for i in range(size):
                total += kind(element(values, line, i, False))
        else:
            for i in range(size):
                total += kind(element(values, line, i, True))
        return total

    return inline(add_up)


@inline
def product(a: Any, b: Any) -> Any:
    _require_alike(len(a) == len(b))
    return dot(a, b)


@functools.partial(register, _nrt=True)
def view(array: Any, part: slice) -> Any:
    return array[part]


@inline
def _checked(array: Any, index: int) -> Any:
    """One comparison on the usual path, where Numba wraps every index round and then tests it."""
    if not rarely(at(index) >= at(len(array))):
        return at(index)
    if index >= 0 or index < -len(array):
        raise IndexError("index is out of bounds")
    return at(index + len(array))


@inline
def item(array: Any, index: int) -> Any:
    return array[_checked(array, index)]


@inline
def set_item(array: Any, index: int, value: Any) -> None:
    array[_checked(array, index)] = value
