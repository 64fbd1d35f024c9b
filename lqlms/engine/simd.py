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
        self.llvm_bits = ir.VectorType(ir.IntType(VECTOR_BYTES * 8 // self.slots), self.slots)
        super().__init__(f"Vector({dtype})")


class ProductSum(types.Type):
    """A complex vector of Σ a·b, held as Σ a∘b and Σ a∘swapped(b). That puts off the shuffles to the end."""

    def __init__(self, vector: Vector) -> None:
        self.vector, self.llvm = vector, ir.VectorType(vector.llvm.element, 2 * vector.slots)
        super().__init__(f"ProductSum({vector.dtype})")


@register_model(Vector)
@register_model(ProductSum)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector | ProductSum) -> None:
        super().__init__(manager, vector, vector.llvm)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INDEX, len(order))(order))


def call_llvm(builder: Any, name: str, *args: Any) -> Any:
    """Call one of LLVM's intrinsics that returns the type of its arguments."""
    kind = args[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind
    signature = ir.FunctionType(kind, [kind] * len(args))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args
    )


def _fused(builder: Any, *args: Any) -> Any:
    return call_llvm(builder, "fmuladd", *args)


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
def scaled(_: Any, vector: Any, factor: Any) -> Any:
    """Each element times a real number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.cast(
            builder, args[1], factor, getattr(vector.dtype, "underlying_float", vector.dtype)
        )
        return builder.fmul(args[0], _broadcast(builder, vector.llvm, [value]))

    return vector(vector, factor), generate


@intrinsic
def conjugated(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = vector.llvm_bits
        signs = bits([0, 1 << bits.element.width - 1] * (vector.slots // 2))
        flipped = builder.xor(builder.bitcast(args[0], bits), signs)  # this leaves the multipliers free
        return builder.bitcast(flipped, vector.llvm) if vector.is_complex else args[0]

    return vector(vector), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, element by element. If one factor stays the same in a loop, let it be `a`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not a.is_complex:
            return _fused(builder, *args)
        (left, right, result), slots = args, range(a.slots)
        swaps = [slot ^ 1 for slot in slots]
        if isinstance(c, ProductSum):
            return _fused(
                builder,
                _shuffle(builder, left, [*slots] * 2),
                _shuffle(builder, right, [*slots, *swaps]),
                result,
            )
        real, imaginary = (_shuffle(builder, left, [slot & ~1 | part for slot in slots]) for part in (0, 1))
        turned = builder.fmul(imaginary, a.llvm([-1.0, 1.0] * a.width))
        return _fused(builder, turned, _shuffle(builder, right, swaps), _fused(builder, real, right, result))

    return c(a, a, c), generate


@intrinsic
def empty_sum(_: Any, array: Any) -> Any:
    """Zero, in the form to which `multiply_add` adds quickest. `add` and `total` take it too."""
    vector = Vector(array.dtype)
    result = ProductSum(vector) if vector.is_complex else vector
    return result(array), lambda *_: result.llvm(None)


@intrinsic
def first(_: Any, vector: Any, count: Any) -> Any:
    """The first `count` elements, then zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        indices = vector.llvm_bits
        positions = ir.Constant(indices, [slot // vector.parts for slot in range(vector.slots)])
        limit = _broadcast(builder, indices, [builder.trunc(args[1], indices.element)])
        return builder.select(builder.icmp_signed("<", positions, limit), args[0], vector.llvm(None))

    return vector(vector, types.intp), generate


@intrinsic
def total(_: Any, terms: Any) -> Any:
    """The sum of the elements."""
    vector = getattr(terms, "vector", terms)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, slots = args[0], vector.slots
        if isinstance(terms, ProductSum):
            evens = [slot - slot % 2 + slot % 2 * slots for slot in range(slots)]
            left, right = (
                _shuffle(builder, value, evens),
                _shuffle(builder, value, [slot + 1 for slot in evens]),
            )
            value = _fused(builder, right, vector.llvm([-1.0, 1.0] * vector.width), left)
        while slots > vector.parts:
            slots //= 2
            low, high = list(range(slots)), list(range(slots, 2 * slots))
            value = builder.fadd(_shuffle(builder, value, low), _shuffle(builder, value, high))
        parts = [builder.extract_element(value, _INDEX(part)) for part in range(vector.parts)]
        return cgutils.make_anonymous_struct(builder, parts) if vector.is_complex else parts[0]

    return vector.dtype(terms), generate


def line_at(context: Any, builder: Any, kind: Any, data: Any, size: Any) -> Any:
    """A contiguous array at an address. It does not own its memory."""
    line = context.make_array(kind)(context, builder)
    itemsize = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    populate_array(line, data, [size], [itemsize], itemsize, None)
    return line._getvalue()


@intrinsic
def window(_: Any, array: Any, start: Any, size: Any) -> Any:
    """`array.ravel()[start : start + size]` without a slice's bounds logic, which a short filter feels."""
    view_type = types.Array(array.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return line_at(context, builder, view_type, builder.gep(data, [args[1]]), args[2])

    return view_type(array, types.intp, types.intp), generate
