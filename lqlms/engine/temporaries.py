"""Room for an array that lasts for one call of a `step`: on the stack if it is short, else on the heap.

Such arrays have no reference counts, whose upkeep would take a quarter of a short filter's time.
"""

import functools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lqlms.engine.compiling import rarely, register
from lqlms.engine.simd import VECTOR_BYTES, line_at, window

_LONGEST_ON_THE_STACK = 256  # a longer array's loop takes more time than its allocation
_OWNER = types.MemInfoPointer(types.voidptr)


def room_type(number: Any) -> Any:
    """An array on the stack, and a place to note one on the heap."""
    return types.Tuple([types.Array(number, 1, "C"), types.CPointer(_OWNER)])


@intrinsic
def new_room(_: Any, number: Any) -> Any:
    """A room in the caller's frame, for numbers like this one."""
    kind = room_type(number)[0]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(number), size=_LONGEST_ON_THE_STACK)
        data.align = VECTOR_BYTES
        line = line_at(context, builder, kind, data, context.get_constant(types.intp, _LONGEST_ON_THE_STACK))
        owner = cgutils.alloca_once_value(builder, context.get_constant_null(_OWNER))
        return context.make_tuple(builder, signature.return_type, [line, owner])

    return room_type(number)(number), generate


@intrinsic
def _on_the_heap(_: Any, room: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        space = builder.mul(args[1], args[1].type(room[0].dtype.bitwidth // 8))
        owner = context.nrt.meminfo_alloc_aligned(builder, space, VECTOR_BYTES)
        builder.store(owner, builder.extract_value(args[0], 1))
        pointer = context.get_data_type(room[0].dtype).as_pointer()
        data = builder.bitcast(context.nrt.meminfo_data(builder, owner), pointer)
        return line_at(context, builder, room[0], data, args[1])

    return room[0](room, types.intp), generate


@functools.partial(register, _nrt=True)
def take(room: Any, size: int) -> Any:
    """A room's one array."""
    return _on_the_heap(room, size) if rarely(size > len(room[0])) else window(room[0], 0, size)


@intrinsic
def vacate(_: Any, room: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        owner = builder.load(builder.extract_value(args[0], 1))
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, owner)):
            context.nrt.decref(builder, _OWNER, owner)
        return context.get_dummy_value()

    return types.none(room), generate
