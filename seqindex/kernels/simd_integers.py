"""Vectors of `WIDE_LANES` signed bytes and of as many 16-bit integers, for kernels. `+` wraps round."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDE_LANES = 32


class _Integers(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Integers{bits}")


def _vector(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), WIDE_LANES)


_bytes, _shorts = _Integers(8), _Integers(16)
register_model(_Integers)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.bits)))
type_callable(operator.add)(
    lambda _: lambda left, right: left if isinstance(left, _Integers) and left == right else None
)
lower_builtin(operator.add, _Integers, _Integers)(lambda context, builder, _, values: builder.add(*values))


def _load_bytes(_: Any, array: Any, index: Any) -> Any:
    """`load_bytes(array, index)` reads from a flat index of a contiguous array. Bounds are unchecked."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.data_model_manager[array].get(builder, values[0], "data")
        return builder.load(builder.bitcast(builder.gep(data, [values[1]]), _vector(8).as_pointer()), align=1)

    return (_bytes(array, types.intp), build) if array.dtype == types.int8 and array.layout == "C" else None


def _widen(_: Any, vector: Any) -> Any:
    """`widen(vector)` turns bytes into 16-bit integers."""
    return _shorts(_bytes), lambda context, builder, _, values: builder.sext(values[0], _vector(16))


def _shift_down(_: Any, vector: Any) -> Any:
    """`shift_down(vector)` moves each 16-bit integer to the lane before, and puts 0 in the last."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.shuffle_vector(values[0], _vector(16)(None), _vector(32)([*range(1, WIDE_LANES + 1)]))

    return _shorts(_shorts), build


def _first_lane(_: Any, vector: Any) -> Any:
    """`first_lane(vector)` gives the 16-bit integer that `shift_down` would drop."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(values[0], ir.IntType(32)(0))

    return types.int16(_shorts), build


load_bytes: Any = intrinsic(_load_bytes)
widen: Any = intrinsic(_widen)
shift_down: Any = intrinsic(_shift_down)
first_lane: Any = intrinsic(_first_lane)
