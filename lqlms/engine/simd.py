"""A 256-bit vector type for compiled code, real or complex.

Numba's automatic vectoriser leaves up to 31 taps to a scalar loop and reorders sums as it likes.
Explicit vectors are fast at every length and add in a fixed order. LLVM maps them to any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, errors
from numba.extending import intrinsic, models, register_model
from numba.np.arrayobj import populate_array

VECTOR_BYTES = 32
_INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.is_complex = isinstance(dtype, types.Complex)
        self.width = VECTOR_BYTES * 8 // dtype.bitwidth
        self.parts = 2 if self.is_complex else 1
        self.slots = self.width * self.parts
        self.llvm = ir.VectorType(ir.FloatType() if self.slots == 8 else ir.DoubleType(), self.slots)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _broadcast(builder: Any, vector_type: Any, parts: list[Any]) -> Any:
    value = ir.Constant(vector_type, ir.Undefined)
    for slot, part in enumerate(parts):
        value = builder.insert_element(value, part, _INDEX(slot))
    return _shuffle(builder, value, [slot % len(parts) for slot in range(vector_type.count)])


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), Vector(array.dtype).llvm.as_pointer())


@intrinsic
def width(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).width)


def _require_contiguous(array: Any) -> None:
    if not (isinstance(array, types.Array) and array.layout == "C"):
        raise errors.TypingError(f"this takes contiguous arrays; got {array}")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a contiguous array. Bounds are not checked."""
    _require_contiguous(array)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def splat(_: Any, array: Any, scalar: Any) -> Any:
    """A vector of the array's type with `scalar` in every element."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.cast(builder, args[1], scalar, vector.dtype)
        parts = [builder.extract_value(value, part) for part in (0, 1)] if vector.is_complex else [value]
        return _broadcast(builder, vector.llvm, parts)

    return vector(array, scalar), generate


@intrinsic
def element(_: Any, vector: Any, index: Any) -> Any:
    """One element of a real vector."""
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def pack(_: Any, vector: Any, scalars: Any) -> Any:
    """A real vector of the same type as `vector`, from a tuple."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = zip(cgutils.unpack_tuple(builder, args[1]), scalars, strict=True)
        return _broadcast(builder, vector.llvm, [context.cast(builder, *p, vector.dtype) for p in parts])

    return vector(vector, scalars), generate


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    """Slot by slot, so on complex vectors this multiplies the real parts and the imaginary parts."""
    return a(a, a), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def conjugated(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        signs = ir.Constant(vector.llvm, [1.0, -1.0] * (vector.slots // 2))
        return builder.fmul(args[0], signs) if vector.is_complex else args[0]

    return vector(vector), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, element by element."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.fmuladd.v{a.slots}f{VECTOR_BYTES * 8 // a.slots}"
        fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.llvm, [a.llvm] * 3), name)
        if not a.is_complex:
            return builder.call(fused, args)
        left, right, result = args
        slots = range(a.slots)
        swapped = _shuffle(builder, right, [slot ^ 1 for slot in slots])
        rotated = builder.fmul(swapped, ir.Constant(a.llvm, [-1.0, 1.0] * a.width))
        result = builder.call(fused, [_shuffle(builder, left, [slot & ~1 for slot in slots]), right, result])
        return builder.call(fused, [_shuffle(builder, left, [slot | 1 for slot in slots]), rotated, result])

    return a(a, a, a), generate


@intrinsic
def first(_: Any, vector: Any, count: Any) -> Any:
    """The first `count` elements, then zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integer = ir.IntType(VECTOR_BYTES * 8 // vector.slots)
        indices = ir.VectorType(integer, vector.slots)
        positions = ir.Constant(indices, [slot // vector.parts for slot in range(vector.slots)])
        limit = _broadcast(builder, indices, [builder.trunc(args[1], integer)])
        return builder.select(builder.icmp_signed("<", positions, limit), args[0], vector.llvm(None))

    return vector(vector, types.intp), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the elements."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, slots = args[0], vector.slots
        while slots > vector.parts:
            slots //= 2
            low, high = list(range(slots)), list(range(slots, 2 * slots))
            value = builder.fadd(_shuffle(builder, value, low), _shuffle(builder, value, high))
        parts = [builder.extract_element(value, _INDEX(part)) for part in range(vector.parts)]
        return cgutils.make_anonymous_struct(builder, parts) if vector.is_complex else parts[0]

    return vector.dtype(vector), generate


@intrinsic
def window(_: Any, array: Any, start: Any, size: Any) -> Any:
    """`array.ravel()[start : start + size]` without a slice's bounds logic, which a short filter feels."""
    view_type = types.Array(array.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        view = context.make_array(view_type)(context, builder)
        itemsize = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        populate_array(view, builder.gep(data, [args[1]]), [args[2]], [itemsize], itemsize, None)
        return view._getvalue()

    return view_type(array, types.intp, types.intp), generate
