"""Running the NumPy in a user's `step` without allocating arrays, which costs more than a short filter does.

`a += …`, `a[i:j] = …` and a sum become one loop each, and `w @ x` becomes `dot`. Any other expression of
one-dimensional arrays gets a room from `temporaries`, and `a[i]` a quicker check. The rest is left to Numba.
"""

import collections
import functools
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.np.numpy_support import as_dtype

from lqlms.engine import array_loops as loops
from lqlms.engine import temporaries
from lqlms.engine.array_loops import is_line

_IN_PLACE = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}


def _is_inexact_line(kind: Any) -> bool:
    return is_line(kind) and isinstance(kind.dtype, types.Float | types.Complex)


@register_pass(mutates_CFG=False, analysis_only=False)
class FuseArrays(FunctionPass):
    _name = "fuse_array_expressions"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        lines = [line for block in blocks.values() for line in block.body]
        mentions = collections.Counter(variable.name for line in lines for variable in line.list_vars())
        definitions, flow = ir_utils.build_definitions(blocks), compute_cfg_from_blocks(blocks)
        rewriters = {label: _Block(state, block, mentions, definitions) for label, block in blocks.items()}
        rooms = []
        for label, rewriter in rewriters.items():
            rewriter.fuse()
            if not flow.in_loops(label):  # or the last round's result could still be in use
                rooms += rewriter.put_in_rooms()
        for rewriter in rewriters.values():
            rewriter.vacate(rooms)
        rewriters[min(blocks)].open(rooms)
        return True


class _Block:
    def __init__(self, state: Any, block: Any, mentions: dict[str, int], definitions: dict[str, Any]) -> None:
        self._state, self._types, self._block = state, state.typemap, block
        self._mentions, self._definitions = mentions, definitions
        self._waiting: dict[str, Any] = {}  # expressions with nothing but look-ups after them, by name

    def fuse(self) -> None:
        statements, self._block.body = self._block.body, []
        for statement in statements:
            if self._stores_a_view_in_itself(statement):
                continue
            statement = self._fused(statement) or statement
            self._block.append(statement)
            value = statement.value if isinstance(statement, ir.Assign) else None
            if self._is_fusible(value):
                self._waiting = {statement.target.name: statement}
            elif not (value is not None and statement.target.is_temp and self._only_looks_up(value)):
                self._waiting = {}

    def put_in_rooms(self) -> list[Any]:
        """Give each remaining expression a room. Returns their variables, which are not yet defined."""
        statements, self._block.body, rooms = self._block.body, [], []
        for statement in statements:
            if isinstance(statement, ir.Assign) and self._is_fusible(value := statement.value):
                rooms.append(self._variable(temporaries.room_type(value.ty.dtype)))
                statement.value = self._over(value.list_vars(), value.expr, loops.making, rooms[-1])
            self._block.append(statement)
        return rooms

    def open(self, rooms: list[Any]) -> None:
        count = self._state.func_ir.arg_count
        self._block.body, rest = self._block.body[:count], self._block.body[count:]
        for room in rooms:
            number = self._types[room.name][0].dtype
            zero = self._define(ir.Const(as_dtype(number).type(0), room.loc), number)
            self._block.append(ir.Assign(self._call(temporaries.new_room, zero), room, room.loc))
        self._block.body += rest

    def vacate(self, rooms: list[Any]) -> None:
        if isinstance(self._block.terminator, ir.Return):
            last = self._block.body.pop()
            for room in rooms:
                self._result(temporaries.vacate, room)
            self._block.append(last)

    def _is_fusible(self, value: Any) -> bool:
        if getattr(value, "op", None) != "arrayexpr" or not _is_inexact_line(value.ty):
            return False
        operands = [self._types[operand.name] for operand in value.list_vars()]
        return all(is_line(kind) or isinstance(kind, types.Number | types.Boolean) for kind in operands)

    def _only_looks_up(self, value: Any) -> bool:
        is_name = isinstance(value, ir.Const | ir.Global) or getattr(value, "op", None) == "getattr"
        return is_name or self._callee(value) is slice

    def _callee(self, value: Any) -> Any:
        is_plain_call = getattr(value, "op", None) == "call" and not (value.kws or value.vararg)
        return getattr(self._types[value.func.name], "typing_key", None) if is_plain_call else None

    def _source(self, variable: Any, *kinds: str) -> Any:
        """The one expression that a temporary holds, if it is of one of these kinds."""
        value, *others = self._definitions[variable.name]
        return value if variable.is_temp and not others and getattr(value, "op", None) in kinds else None

    def _slice(self, statement: Any) -> Any:
        """The slice to which a statement assigns, if it does."""
        index = (
            statement.index if isinstance(statement, ir.SetItem) else getattr(statement, "index_var", None)
        )
        is_slice = index is not None and isinstance(self._types[index.name], types.SliceType)
        return index if is_slice and _is_inexact_line(self._types[statement.target.name]) else None

    def _picks_a_number(self, array: Any, index: Any) -> bool:
        return _is_inexact_line(self._types[array.name]) and self._types[index.name] == types.intp

    def _stores_a_view_in_itself(self, statement: Any) -> bool:
        """`a[i:j] += b` ends so."""
        update = (index := self._slice(statement)) and self._source(statement.value, "inplace_binop")
        view = update and self._source(update.lhs, "getitem", "static_getitem")
        return bool(view) and {v.name for v in view.list_vars()} == {statement.target.name, index.name}

    def _fused(self, statement: Any) -> Any:
        if (index := self._slice(statement)) and is_line(self._types[statement.value.name]):
            line = self._result(loops.view, statement.target, index)
            call = self._assignment(line, statement.value, None)
            return ir.Assign(call, self._variable(self._types[line.name]), statement.loc)
        if isinstance(statement, ir.SetItem) and self._picks_a_number(statement.target, statement.index):
            call = self._call(loops.set_item, statement.target, statement.index, statement.value)
            return ir.Assign(call, self._variable(types.none), statement.loc)
        value: Any = statement.value if isinstance(statement, ir.Assign) else None
        kind, callee, call = getattr(value, "op", None), self._callee(value), None
        if kind == "inplace_binop":
            call = self._update(value.lhs, value.rhs, _IN_PLACE.get(value.fn))
        elif kind == "getitem" and self._picks_a_number(value.value, value.index):
            call = self._call(loops.item, value.value, value.index)
        elif kind == "binop" and value.fn is operator.matmul:
            call = self._dot(value.lhs, value.rhs)
        elif callee is np.dot and len(value.args) == 2:
            call = self._dot(*value.args)
        elif callee is np.sum and len(value.args) == 1:
            call = self._sum(*value.args)
        elif kind == "call" and not value.list_vars()[1:]:
            call = self._sum_method(value.func)
        return call and ir.Assign(call, statement.target, statement.loc)

    def _take(self, variable: Any) -> tuple[Any, list[Any]]:
        """A variable's tree and operands. If one loop can do its expression's work here, that is removed."""
        statement = self._waiting.get(variable.name)
        if not (statement and self._mentions[variable.name] == 2):
            return variable, [variable]
        self._block.body.remove(statement)
        return statement.value.expr, statement.value.list_vars()

    def _update(self, target: Any, source: Any, operation: Any) -> Any:
        kinds = self._types[target.name], self._types[source.name]
        if operation and _is_inexact_line(kinds[0]) and is_line(kinds[1]):
            return self._assignment(target, source, operation)
        if all(isinstance(kind, types.Array) and kind.ndim for kind in kinds):
            self._result(loops.require_to_fit, target, source)
        return None

    def _assignment(self, line: Any, source: Any, operation: Any) -> Any:
        tree, operands = self._take(source)
        step = tree if operation in (operator.add, operator.sub) else None
        tree = (operation, [line, tree]) if operation else tree
        return self._over([line, *operands], tree, loops.assigning, step=step)

    def _sum(self, terms: Any) -> Any:
        if not _is_inexact_line(kind := self._types[terms.name]):
            return None
        tree, operands = self._take(terms)
        return self._over(operands, tree, functools.partial(loops.summing, kind=kind.dtype))

    def _sum_method(self, function: Any) -> Any:
        method = self._source(function, "getattr")
        call = self._sum(method.value) if method and method.attr == "sum" else None
        if call:
            self._block.remove(self._block.find_variable_assignment(function.name))
        return call

    def _dot(self, a: Any, b: Any) -> Any:
        kinds = self._types[a.name], self._types[b.name]
        return self._call(loops.product, a, b) if all(is_line(k) and k.layout == "C" for k in kinds) else None

    def _over(self, operands: list[Any], tree: Any, make: Any, *more: Any, step: Any = None) -> Any:
        """A call of `make`'s loop, which takes the first array among the operands as its `line`."""
        ordered = sorted(operands, key=lambda operand: not is_line(self._types[operand.name]))
        by_name = {operand.name: operand for operand in ordered}
        line, *others = by_name.values()
        kind = types.BaseTuple.from_types([self._types[other.name] for other in others])
        values = self._define(ir.Expr.build_tuple(others, line.loc), kind)
        return self._call(make(loops.expression(tree, list(by_name), self._types, step)), line, values, *more)

    def _call(self, function: Any, *arguments: Any) -> Any:
        context, place = self._state.typingctx, self._block.loc
        context.refresh()
        kind = context.resolve_value_type(function)
        name = self._define(ir.Global(function.__name__, function, place), kind)
        call = ir.Expr.call(name, arguments, (), place)
        self._state.calltypes[call] = kind.get_call_type(
            context, [self._types[a.name] for a in arguments], {}
        )
        return call

    def _result(self, function: Any, *arguments: Any) -> Any:
        call = self._call(function, *arguments)
        return self._define(call, self._state.calltypes[call].return_type)

    def _define(self, value: Any, kind: Any) -> Any:
        variable = self._variable(kind)
        self._block.append(ir.Assign(value, variable, self._block.loc))
        return variable

    def _variable(self, kind: Any) -> Any:
        variable = self._block.scope.make_temp(self._block.loc)
        self._types[variable.name] = kind
        return variable
