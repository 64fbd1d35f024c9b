"""Running the NumPy in a user's `step` without temporary arrays, which cost more than a short filter does.

`w += …`, `w[:] = …` and the sum of an array expression become one loop each, and `w @ x` becomes `dot`.
Arrays overlap and broadcast as they do in NumPy. All other code is left to Numba.
"""

import collections
import functools
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import overload

from lqlms.engine.arithmetic import copy, dot
from lqlms.engine.compiling import inline, rarely, register
from lqlms.engine.pipeline import SecondArgumentApart
from lqlms.engine.windows import at

_IN_PLACE = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}


def _is_line(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1


def _is_inexact_line(kind: Any) -> bool:
    return _is_line(kind) and isinstance(kind.dtype, types.Float | types.Complex)


def _are_contiguous(*kinds: Any) -> bool:
    return all(_is_line(kind) and kind.layout == "C" for kind in kinds)


@inline
def _require_alike(are_alike: bool) -> None:
    if not are_alike:
        raise IndexError("the arrays differ in length")


def _survey(values: Any, line: Any) -> Any:
    """The length that the arrays broadcast to, and whether each matches `line` and lies apart from it."""


@overload(_survey, strict=False, jit_options={"forceinline": True})
def _compile_survey(values: Any, line: Any) -> Any:
    def with_array(values: Any, line: Any) -> tuple[int, bool]:
        array, (size, fit) = values[0], _survey(values[1:], line)
        _require_alike((len(array) == size) | (len(array) == 1) | (size == 1))
        gap = np.intp(array.ctypes.data) - np.intp(line.ctypes.data)
        is_apart = are_contiguous & ((gap >= line.nbytes) | (-gap >= array.nbytes))
        return len(array) if size == 1 else size, fit & is_apart & (len(array) == len(line))

    if not len(values):
        return lambda values, line: (len(line), True)
    are_contiguous = _are_contiguous(values[0], line)
    return with_array if _is_line(values[0]) else lambda values, line: _survey(values[1:], line)


@inline
def _entry(array: Any, i: int, broadcasts: bool) -> Any:
    return array[at(0 if broadcasts and len(array) == 1 else i)]


def _evaluator(tree: Any, names: list[str], typemap: Any) -> Any:
    """A function for one element of an expression. `names` are those of `line`, and then of `values`.

    It is put together as text because nested functions would each have to be compiled.
    """
    known = {"entry": _entry}

    def spelled(node: Any) -> str:
        if isinstance(node, ir.Var):
            operand = f"values[{k - 1}]" if (k := names.index(node.name)) else "line"
            return f"entry({operand}, i, broadcasts)" if _is_line(typemap[node.name]) else operand
        is_constant, name = isinstance(node, ir.Const), f"known_{len(known)}"
        known[name] = node.value if is_constant else node[0]
        return name if is_constant else f"{name}({', '.join(map(spelled, node[1]))})"

    return inline(eval(f"lambda values, line, i, broadcasts: {spelled(tree)}", known))


def _assigning(evaluate: Any) -> Any:
    @functools.partial(register, _nrt=False, pipeline_class=SecondArgumentApart)
    def in_place(values: Any, line: Any) -> None:
        for i in range(len(line)):
            line[at(i)] = evaluate(values, line, i, False)

    # Inlined, its release of the array would be merged into the usual path.
    @functools.partial(register, _nrt=True, forceinline=False)
    def by_way_of_a_copy(values: Any, line: Any) -> None:
        result = np.empty_like(line)
        for i in range(len(line)):
            result[at(i)] = evaluate(values, line, i, True)
        copy(line, result)

    def assign(line: Any, values: Any) -> Any:
        size, fit = _survey(values, line)
        if rarely(not fit):
            _require_alike(size == len(line))
            by_way_of_a_copy(values, line)
        else:
            in_place(values, line)
        return line

    return register(assign, _nrt=True)


def _summing(evaluate: Any, kind: Any) -> Any:
    def add_up(line: Any, values: Any) -> Any:
        (size, fit), total = _survey(values, line), kind(0)
        if fit:
            for i in range(size):
                total += kind(evaluate(values, line, i, False))
        else:
            for i in range(size):
                total += kind(evaluate(values, line, i, True))
        return total

    return inline(add_up)


@inline
def _product(a: Any, b: Any) -> Any:
    _require_alike(len(a) == len(b))
    return dot(a, b)


@register_pass(mutates_CFG=False, analysis_only=False)
class FuseArrays(FunctionPass):
    _name = "fuse_array_expressions"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks.values()
        mentions = collections.Counter(v.name for b in blocks for line in b.body for v in line.list_vars())
        for block in blocks:
            _Block(state, block, mentions).rewrite()
        return True


class _Block:
    def __init__(self, state: Any, block: Any, mentions: dict[str, int]) -> None:
        self._state, self._types, self._block, self._mentions = state, state.typemap, block, mentions
        self._waiting: dict[str, Any] = {}  # expressions with nothing but look-ups after them, by name

    def rewrite(self) -> None:
        statements, self._block.body = self._block.body, []
        for statement in statements:
            statement = self._fused(statement) or statement
            self._block.append(statement)
            value = statement.value if isinstance(statement, ir.Assign) else None
            if getattr(value, "op", None) == "arrayexpr":
                self._waiting = {statement.target.name: statement}
            elif not (value is not None and statement.target.is_temp and self._only_looks_up(value)):
                self._waiting = {}

    def _only_looks_up(self, value: Any) -> bool:
        is_name = isinstance(value, ir.Const | ir.Global) or getattr(value, "op", None) == "getattr"
        return is_name or self._callee(value) is slice

    def _callee(self, value: Any) -> Any:
        is_plain_call = getattr(value, "op", None) == "call" and not (value.kws or value.vararg)
        return getattr(self._types[value.func.name], "typing_key", None) if is_plain_call else None

    def _fused(self, statement: Any) -> Any:
        if isinstance(statement, ir.StaticSetItem) and statement.index == slice(None):
            call = self._assignment(statement.target, statement.value, None)
            return call and self._define(call, self._types[statement.target.name])
        value: Any = statement.value if isinstance(statement, ir.Assign) else None
        kind, call = getattr(value, "op", None), None
        if kind == "inplace_binop" and value.fn in _IN_PLACE:
            call = self._assignment(value.lhs, value.rhs, _IN_PLACE[value.fn])
        elif kind == "binop" and value.fn is operator.matmul:
            call = self._dot(value.lhs, value.rhs)
        elif self._callee(value) is np.dot and len(value.args) == 2:
            call = self._dot(*value.args)
        elif self._callee(value) is np.sum and len(value.args) == 1:
            call = self._sum(*value.args)
        return call and ir.Assign(call, statement.target, statement.loc)

    def _take(self, variable: Any) -> Any:
        """Remove and return the expression that made `variable`, if one loop can do its work here."""
        statement, kind = self._waiting.get(variable.name), self._types[variable.name]
        if not (statement and self._mentions[variable.name] == 2 and _is_inexact_line(kind)):
            return None
        operands = [self._types[operand.name] for operand in statement.value.list_vars()]
        if not all(_is_line(kind) or isinstance(kind, types.Number | types.Boolean) for kind in operands):
            return None
        self._block.body.remove(statement)
        return statement.value

    def _assignment(self, line: Any, source: Any, operation: Any) -> Any:
        if not (_is_inexact_line(self._types[line.name]) and _is_line(self._types[source.name])):
            return None
        expression = self._take(source)
        tree, operands = (expression.expr, expression.list_vars()) if expression else (source, [source])
        return self._over([line, *operands], (operation, [line, tree]) if operation else tree, _assigning)

    def _sum(self, terms: Any) -> Any:
        if not (expression := self._take(terms)):
            return None
        operands = sorted(expression.list_vars(), key=lambda operand: not _is_line(self._types[operand.name]))
        return self._over(operands, expression.expr, functools.partial(_summing, kind=expression.ty.dtype))

    def _dot(self, a: Any, b: Any) -> Any:
        return (
            self._call(_product, a, b) if _are_contiguous(self._types[a.name], self._types[b.name]) else None
        )

    def _over(self, operands: list[Any], tree: Any, make: Any) -> Any:
        """A call of `make`'s loop, which takes the first operand as its `line`."""
        by_name = {operand.name: operand for operand in operands}
        line, *others = by_name.values()
        kind = types.BaseTuple.from_types([self._types[other.name] for other in others])
        self._block.append(values := self._define(ir.Expr.build_tuple(others, line.loc), kind))
        return self._call(make(_evaluator(tree, list(by_name), self._types)), line, values.target)

    def _call(self, function: Any, *arguments: Any) -> Any:
        context, place = self._state.typingctx, self._block.loc
        context.refresh()
        kind = context.resolve_value_type(function)
        self._block.append(name := self._define(ir.Global(function.__name__, function, place), kind))
        call = ir.Expr.call(name.target, arguments, (), place)
        self._state.calltypes[call] = kind.get_call_type(
            context, [self._types[a.name] for a in arguments], {}
        )
        return call

    def _define(self, value: Any, kind: Any) -> Any:
        variable = self._block.scope.make_temp(self._block.loc)
        self._types[variable.name] = kind
        return ir.Assign(value, variable, self._block.loc)
