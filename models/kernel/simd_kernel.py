"""A SIMD vector of 16 floats for Numba, built on its low-level extension API and llvmlite.

LLVM vectorizes a sum only with `fastmath`, which lets it reorder the terms. The order differs
between fresh and cached code, so one seed would give two results. Here the order is explicit.
LLVM splits the vector to fit the registers of any processor.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SIMD_WIDTH = 16
_INDEX_TYPE = ir.IntType(32)

# Takes an IR builder and operands, and returns the result.
type Emitter = Callable[..., ir.Value]
type Lowering = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]
type Implementation = tuple[Signature, Lowering]


class SimdVector(types.Type):
    """The Numba type of `SIMD_WIDTH` values of `dtype`."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, SIMD_WIDTH))


def _emit_shuffle(builder: ir.IRBuilder, vector: ir.Value, indices: Sequence[int]) -> ir.Value:
    mask = ir.VectorType(_INDEX_TYPE, len(indices))(list(indices))
    return builder.shuffle_vector(vector, vector, mask)


def _emit_cast(
    context: BaseContext,
    builder: ir.IRBuilder,
    value: ir.Value,
    source_type: types.Type,
    target_type: types.Type,
) -> ir.Value:
    """Cast `value`. A scalar is broadcast if `target_type` is a vector."""
    if isinstance(source_type, SimdVector) or not isinstance(target_type, SimdVector):
        return context.cast(builder, value, source_type, target_type)
    scalar = context.cast(builder, value, source_type, target_type.dtype)
    zeros = context.get_value_type(target_type)(None)
    vector = builder.insert_element(zeros, scalar, _INDEX_TYPE(0))
    return _emit_shuffle(builder, vector, [0] * SIMD_WIDTH)


def _get_result_type(*operand_types: types.Type) -> types.Type:
    """The first vector type, or else the first type."""
    vector_types = (item for item in operand_types if isinstance(item, SimdVector))
    return next(vector_types, operand_types[0])


def _make_lowering(emit: Emitter) -> Lowering:
    """Lower to `emit(builder, *operands)`, with the operands cast to the return type."""

    def lower_call(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        operands = [
            _emit_cast(context, builder, value, value_type, signature.return_type)
            for value, value_type in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return lower_call


def _register_operators(emit: Emitter, *operators: Callable[..., Any]) -> None:
    def infer_type(a: types.Type, b: types.Type) -> SimdVector | None:
        result_type = _get_result_type(a, b)
        return result_type if isinstance(result_type, SimdVector) else None

    for binary_operator in operators:
        type_callable(binary_operator)(lambda _: infer_type)
        for operand_types in (
            (SimdVector, SimdVector),
            (SimdVector, types.Number),
            (types.Number, SimdVector),
        ):
            lower_builtin(binary_operator, *operand_types)(_make_lowering(emit))


_register_operators(ir.IRBuilder.fadd, operator.add, operator.iadd)
_register_operators(ir.IRBuilder.fsub, operator.sub, operator.isub)
_register_operators(ir.IRBuilder.fmul, operator.mul, operator.imul)
_register_operators(ir.IRBuilder.fdiv, operator.truediv)


def _emit_maximum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def simd_maximum(_: object, a: types.Type, b: types.Type) -> Implementation:
    """The elementwise maximum."""
    return _get_result_type(a, b)(a, b), _make_lowering(_emit_maximum)


@intrinsic
def multiply_add(_: object, a: types.Type, b: types.Type, c: types.Type) -> Implementation:
    """a × b + c, of vectors or scalars. It is fused if the processor has that instruction."""
    result_type = _get_result_type(a, b, c)

    def emit_call(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
        if isinstance(result_type, SimdVector):
            suffix = f"v{SIMD_WIDTH}f{result_type.dtype.bitwidth}"
        else:
            suffix = f"f{result_type.bitwidth}"
        operand_type = operands[0].type
        function = builder.module.declare_intrinsic(
            f"llvm.fmuladd.{suffix}", fnty=ir.FunctionType(operand_type, [operand_type] * 3)
        )
        return builder.call(function, operands)

    return result_type(a, b, c), _make_lowering(emit_call)


@intrinsic
def mask_below(_: object, value: types.Type, x: types.Type, limit: types.Type) -> Implementation:
    """`value`, or 0 where x < limit."""

    def emit_mask(builder: ir.IRBuilder, value: ir.Value, x: ir.Value, limit: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", x, limit), value.type(None), value)

    return value(value, x, limit), _make_lowering(emit_mask)


@intrinsic
def shift_into_exponent(_: object, x: types.Type) -> Implementation:
    """The power of two whose exponent field is the lowest bits of the float64 `x`."""

    def emit_shift(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        bits_type = ir.IntType(64)
        if isinstance(x.type, ir.VectorType):
            bits_type = ir.VectorType(bits_type, SIMD_WIDTH)
        return builder.bitcast(builder.shl(builder.bitcast(x, bits_type), bits_type(52)), x.type)

    return x(x), _make_lowering(emit_shift)


@intrinsic
def simd_broadcast(_: object, scalar: types.Type) -> Implementation:
    """A vector with `scalar` in every element."""
    return SimdVector(scalar)(scalar), _make_lowering(lambda _, vector: vector)


def _make_reduction(emit: Emitter) -> Lowering:
    """Lower to a pairwise reduction, which combines the two halves until one element is left."""

    def lower_reduction(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        (vector,) = values
        while half := vector.type.count // 2:
            lower_half = _emit_shuffle(builder, vector, range(half))
            upper_half = _emit_shuffle(builder, vector, range(half, 2 * half))
            vector = emit(builder, lower_half, upper_half)
        return builder.extract_element(vector, _INDEX_TYPE(0))

    return lower_reduction


@intrinsic
def simd_sum(_: object, vector: SimdVector) -> Implementation:
    """The sum of the elements."""
    return vector.dtype(vector), _make_reduction(ir.IRBuilder.fadd)


@intrinsic
def simd_reduce_maximum(_: object, vector: SimdVector) -> Implementation:
    """The largest element."""
    return vector.dtype(vector), _make_reduction(_emit_maximum)


def _emit_pointer(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    offset: ir.Value,
) -> ir.Value:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    vector_type = context.get_value_type(SimdVector(array_type.dtype))
    return builder.bitcast(element, vector_type.as_pointer())


@intrinsic
def load_vector(_: object, array: types.Array, offset: types.Type) -> Implementation | None:
    """`array.flat[offset : offset + SIMD_WIDTH]` of a C-contiguous array, without bounds checks."""

    def lower_load(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.load(_emit_pointer(context, builder, array, *values), align=1)

    if array.layout != "C":
        return None
    return SimdVector(array.dtype)(array, types.intp), lower_load


@intrinsic
def store_vector(
    _: object, array: types.Array, offset: types.Type, vector: SimdVector
) -> Implementation | None:
    """The inverse of `load_vector`."""

    def lower_store(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        builder.store(values[2], _emit_pointer(context, builder, array, *values[:2]), align=1)
        return context.get_dummy_value()

    if array.layout != "C":
        return None
    return types.none(array, types.intp, SimdVector(array.dtype)), lower_store
