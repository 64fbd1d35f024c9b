"""Making a rule's hooks callable from a loop."""

import functools
import types
from typing import Any

import numba
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic

from lqlms.engine.compiling import inline, is_built_in, register
from lqlms.engine.fusing import FuseArrays
from lqlms.engine.pipeline import Compiler, SecondArgumentApart


@intrinsic
def _promise_lengths(_: Any, state: Any, w: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        taps = context.get_getattr(state, "taps")(context, builder, state, args[0], "taps")
        count = builder.extract_value(context.make_array(w)(context, builder, args[1]).shape, 0)
        span = builder.extract_value(context.make_array(x)(context, builder, args[2]).shape, 0)
        builder.assume(builder.icmp_signed("==", taps, count))
        builder.assume(builder.icmp_signed(">", count, count.type(0)))
        builder.assume(builder.icmp_signed(">=", span, count))
        builder.assume(builder.icmp_unsigned(">=", span, count))  # the tests of an index take both forms
        return context.get_dummy_value()

    return numba.none(state, w, x), generate


@register_pass(mutates_CFG=False, analysis_only=False)
class _PromiseLengths(FunctionPass):
    """Tell LLVM what the engine hands over. Loops over the taps then need no index checks, and vectorise."""

    _name = "promise_the_lengths_of_a_step"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        entry, count = state.func_ir.blocks[min(state.func_ir.blocks)], state.func_ir.arg_count
        place, arguments = entry.loc, [statement.target for statement in entry.body[:3]]
        callee = ir.Assign(ir.Global("promise", _promise_lengths, place), entry.scope.make_temp(place), place)
        call = ir.Assign(
            ir.Expr.call(callee.target, arguments, (), place), entry.scope.make_temp(place), place
        )
        entry.body[count:count] = callee, call
        return True


class _UsersStep(SecondArgumentApart):
    """The weights are its second argument, and it has no other way to reach them."""

    more_passes = ((_PromiseLengths, IRProcessing), (FuseArrays, NopythonRewrites))


def _copy_of(function: Any) -> Any:
    parts = function.__name__, function.__defaults__, function.__closure__
    return types.FunctionType(function.__code__, function.__globals__, *parts)


@functools.cache
def hook(function: Any, is_step: bool = False) -> Any:
    """Users' hooks may allocate, and their indices are checked."""
    if function is None or is_built_in(function):
        return function and inline(function)
    if is_step:  # what is promised holds for the engine's calls alone
        function = _copy_of(function)
    return register(function, _nrt=True, boundscheck=True, pipeline_class=_UsersStep if is_step else Compiler)
