"""A vector of `LANES` float32 values for kernels, so that their speed does not rest on auto-vectorising.

`+`, `-` and `*` work lane by lane. LLVM splits the vector into whatever registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, index: Any) -> Any:
    """`load(array, index)`: the values from a flat index on, in a contiguous array. Bounds are not checked."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=4)

    return (_lanes(array, types.intp), build) if _is_flat(array) else None


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, index, vector)`: the reverse of `load`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _lanes), build) if _is_flat(array) else None


def _splat(_: Any, number: Any) -> Any:
    """`splat(number)`: that number in every lane."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), build


def _maximum(_: Any, left: Any, right: Any) -> Any:
    """`maximum(left, right)`: the larger value in each lane."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _lanes(_lanes, _lanes), build


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda left, right: _lanes if left == right == _lanes else None)
    lower_builtin(function, _Lanes, _Lanes)(
        lambda context, builder, _, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
splat: Any = intrinsic(_splat)
maximum: Any = intrinsic(_maximum)
