"""SIMD values for Numba kernels: `LANES` numbers that LLVM keeps in the host's vector registers.

Numba vectorises only simple loops, and a cascade's early exits are not one. Inside a kernel these values support
+ - * / < == and the functions below. A scalar on the right of an operator is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
intrinsic: Callable[[Any], Any] = extending.intrinsic  # Numba's own annotation does not drop the first parameter


class VectorType(types.Type):
    """Numba's type for `LANES` values of one scalar type."""

    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Vector({scalar})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: VectorType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.scalar).get_value_type(), LANES))


def _convert_to_vector(context: Any, builder: Any, value: Any, source_type: Any, target_type: VectorType) -> Any:
    if isinstance(source_type, VectorType):
        return value
    vector = ir.Constant(context.get_value_type(target_type), ir.Undefined)
    first = builder.insert_element(
        vector, context.cast(builder, value, source_type, target_type.scalar), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None))


def _get_vector_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(
        builder.gep(data, [index]), context.get_value_type(VectorType(array_type.dtype)).as_pointer()
    )


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array.ravel()[index : index + LANES]` of a contiguous array, with no bounds check."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_get_vector_address(context, builder, array, *values), align=1)

    return VectorType(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _get_vector_address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert_to_vector(context, builder, values[0], value, signature.return_type)

    return VectorType(value)(value), emit


@intrinsic
def select_lanes(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """For each lane, `if_true` where `mask` is set and `if_false` elsewhere."""
    return if_true(mask, if_true, if_false), lambda _, builder, __, values: builder.select(*values)


@intrinsic
def pack_mask(_: Any, mask: Any) -> Any:
    """A mask as an integer, whose bit i is lane i."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), cgutils.intp_t)

    return types.intp(mask), emit


def _define_conversion(instruction: str, scalar: Any) -> Any:
    @intrinsic
    def convert(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(values[0], context.get_value_type(signature.return_type))

        return VectorType(scalar)(lanes), emit

    return convert


int_to_single = _define_conversion("sitofp", types.float32)
unsigned_to_double = _define_conversion("uitofp", types.float64)
single_to_double = _define_conversion("fpext", types.float64)
double_to_single = _define_conversion("fptrunc", types.float32)


@intrinsic
def compute_sqrt(_: Any, doubles: Any) -> Any:
    """The square root of each float64 lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        signature = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANES}f64"), values)

    return doubles(doubles), emit


def _define_operator(function: Callable[..., Any], on_integers: str, on_floats: str, comparison: str = "") -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            instruction = getattr(builder, on_floats if isinstance(left.scalar, types.Float) else on_integers)
            operands = values[0], _convert_to_vector(context, builder, values[1], right, left)
            return instruction(comparison, *operands) if comparison else instruction(*operands)

        return (VectorType(types.boolean) if comparison else left)(left, right), emit

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (must match the lambda)
        return (lambda left, right: apply(left, right)) if isinstance(left, VectorType) else None


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.lt, "icmp_signed", "fcmp_ordered", "<")
_define_operator(operator.eq, "icmp_signed", "fcmp_ordered", "==")
