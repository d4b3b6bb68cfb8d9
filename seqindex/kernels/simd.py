"""A vector of `LANES` float32 values for kernels, so that their speed does not rest on auto-vectorising.

`+`, `-`, `*` and `/` work lane by lane. `LANES` is 16 or 8, to suit the processor, so a kernel must give the
same result with either.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function, memset
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from seqindex.base.types import Floats
from seqindex.kernels.jit import internal_kernel


def _has_avx512() -> bool:
    chosen = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES overrides what the processor reports.
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if chosen is None else chosen)


LANES = 16 if _has_avx512() else 8
"""AVX-512 has 32 registers of 16 floats. Those of AVX2 and NEON hold only 16 vectors of 8 between them."""
BATCH = 16
"""The lanes of `load_batch` and `splat_batch`, for kernels in which each step waits for the one before.

Two registers then advance in the time of one. These vectors have arithmetic, comparisons, `sqrt` and `store`.
"""
CACHE_LINE_BYTES = 64

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.VectorType(ir.IntType(32), LANES)


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.count)


_lanes, _batch = _Lanes(LANES), _Lanes(BATCH)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: _Lanes = _lanes) -> Any:
    data = context.data_model_manager[kind].get(builder, array, "data")
    return builder.bitcast(builder.gep(data, [index]), lanes.vector.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _loader(lanes: _Lanes) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        """`load(array, index)` reads from a flat index of a contiguous array. Bounds are unchecked."""

        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(_pointer(context, builder, array, values[0], values[1], lanes), align=4)

        return (lanes(array, types.intp), build) if _is_flat(array) else None

    return intrinsic(load)


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, index, vector)` is the reverse of `load`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, values[0], values[1], vector), align=4)

    return (types.void(array, types.intp, vector), build) if _is_flat(array) else None


def _transpose(_: Any, source: Any, start: Any, step: Any, target: Any, to: Any, stride: Any) -> Any:
    """`transpose(source, start, step, target, to, stride)` copies a square of `LANES` rows, as columns.

    Its rows are `step` apart from the flat index `start` on, and its columns go `stride` apart from `to` on.
    """

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        def pointers(kind: Any, array: Any, first: Any, apart: Any) -> list[Any]:
            indices = (builder.add(first, builder.mul(apart, apart.type(row))) for row in range(LANES))
            return [_pointer(context, builder, kind, array, index) for index in indices]

        half, rows = LANES // 2, [builder.load(each, align=4) for each in pointers(source, *values[:3])]
        zips = [_BITS([side + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for side in (0, half)]
        for _ in range(half.bit_length()):  # This many perfect shuffles make a transposition.
            rows = [builder.shuffle_vector(*rows[row::half], mask) for row in range(half) for mask in zips]
        for column, pointer in zip(rows, pointers(target, *values[3:]), strict=True):
            builder.store(column, pointer, align=4)

    signature = types.void(source, types.intp, types.intp, target, types.intp, types.intp)
    return (signature, build) if _is_flat(source) and _is_flat(target) else None


def _splatter(lanes: _Lanes) -> Any:
    def splat(_: Any, number: Any) -> Any:
        """`splat(number)` puts that number in every lane."""

        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            first = builder.insert_element(lanes.vector(ir.Undefined), values[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.count)(None))

        return lanes(types.float32), build

    return intrinsic(splat)


def _maximum(_: Any, left: Any, right: Any) -> Any:
    """`maximum(left, right)` gives the larger value in each lane."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, left), build


def _minimum(_: Any, left: Any, right: Any) -> Any:
    """`minimum(left, right)` gives the smaller value in each lane."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return left(left, left), build


def _if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`if_less(left, right, then, otherwise)` gives `then` in the lanes where `left < right`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return left(left, left, left, left), build


def _call(builder: Any, name: str, vector: Any) -> Any:
    kind, symbol = ir.FunctionType(vector.type, [vector.type]), f"llvm.{name}.v{vector.type.count}f32"
    return builder.call(get_or_insert_function(builder.module, kind, symbol), [vector])


def _sqrt(_: Any, vector: Any) -> Any:
    """`sqrt(vector)` gives the root of each lane."""
    return vector(vector), lambda context, builder, _, values: _call(builder, "sqrt", *values)


def _folded(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes in pairs. LLVM's own reductions go one lane at a time, to keep to IEEE's rules."""
    for step in range(LANES.bit_length() - 1):
        partners = _BITS([lane ^ 1 << step for lane in range(LANES)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, partners))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _reduce_min(_: Any, vector: Any) -> Any:
    """`reduce_min(vector)` gives the smallest of the lanes, none of which may be NaN."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _folded(
            builder, values[0], lambda *pair: builder.select(builder.fcmp_ordered("<", *pair), *pair)
        )

    return types.float32(_lanes), build


def _reduce_sum(_: Any, vector: Any) -> Any:
    """`reduce_sum(vector)` gives the sum of the lanes."""
    return types.float32(_lanes), lambda context, builder, _, values: _folded(
        builder, values[0], builder.fadd
    )


def _all_above(_: Any, vector: Any, bound: Any) -> Any:
    """`all_above(vector, bound)` tells whether each lane is greater than that of `bound`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(vector.count))
        return builder.icmp_unsigned("==", mask, mask.type(0))

    return types.boolean(vector, vector), build


def _series(builder: Any, terms: list[float], variable: Any) -> Any:
    result = _VECTOR([terms[-1]] * LANES)
    for term in reversed(terms[:-1]):
        product = builder.fmul(result, variable, flags=["contract"])
        result = builder.fadd(product, _VECTOR([term] * LANES), flags=["contract"])
    return result


def _log(_: Any, vector: Any) -> Any:
    """`log(vector)` gives the natural logarithm of each lane, which must be positive and finite."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        # Take out the power of two that leaves about 1, and sum the series of atanh for what is left.
        bits, point, one = builder.bitcast(values[0], _BITS), _BITS([23] * LANES), _VECTOR([1.0] * LANES)
        power = builder.ashr(builder.sub(bits, builder.bitcast(_VECTOR([0.5**0.5] * LANES), _BITS)), point)
        rest = builder.bitcast(builder.sub(bits, builder.shl(power, point)), _VECTOR)
        ratio = builder.fdiv(builder.fsub(rest, one), builder.fadd(rest, one))
        series = _series(builder, [2 / n for n in (1, 3, 5, 7)], builder.fmul(ratio, ratio))
        whole = builder.fmul(builder.sitofp(power, _VECTOR), _VECTOR([math.log(2)] * LANES))
        return builder.fadd(whole, builder.fmul(series, ratio))

    return _lanes(_lanes), build


def _exp2(_: Any, vector: Any) -> Any:
    """`exp2(vector)` gives 2 to the power of each lane, which must be within 126 of zero."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = _call(builder, "rint", *values)
        fraction = builder.fsub(values[0], whole)
        series = _series(builder, [math.log(2) ** n / math.factorial(n) for n in range(7)], fraction)
        exponent = builder.shl(builder.fptosi(whole, _BITS), _BITS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(series, _BITS), exponent), _VECTOR)

    return _lanes(_lanes), build


def _zeros(_: Any, rows: Any, columns: Any) -> Any:
    """`zeros(rows, columns)` starts on a cache line, since a vector that straddles two is slow to load."""
    kind = types.float32[:, ::1]

    def build(context: Any, builder: Any, _: Any, shape: Any) -> Any:
        item = shape[1].type(4)
        row_bytes = builder.mul(shape[1], item)
        size = builder.mul(shape[0], row_bytes)
        memory = context.nrt.meminfo_alloc_aligned(builder, size, CACHE_LINE_BYTES)
        data, array = context.nrt.meminfo_data(builder, memory), context.make_array(kind)(context, builder)
        memset(builder, data, size, 0)
        data, strides = builder.bitcast(data, array.data.type), [row_bytes, item]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=memory)
        return array._getvalue()

    return kind(types.intp, types.intp), build


@internal_kernel
def aligned(size: int) -> Floats:
    """Return one row of `zeros`."""
    row: Floats = zeros(1, size)[0]
    return row


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(
        lambda _: lambda left, right: left if isinstance(left, _Lanes) and left == right else None
    )
    lower_builtin(function, _Lanes, _Lanes)(
        lambda context, builder, _, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
zeros = cast(Callable[[int, int], Floats], intrinsic(_zeros))
load, load_batch = _loader(_lanes), _loader(_batch)
store: Any = intrinsic(_store)
transpose: Any = intrinsic(_transpose)
splat, splat_batch = _splatter(_lanes), _splatter(_batch)
maximum: Any = intrinsic(_maximum)
minimum: Any = intrinsic(_minimum)
if_less: Any = intrinsic(_if_less)
sqrt: Any = intrinsic(_sqrt)
reduce_min: Any = intrinsic(_reduce_min)
reduce_sum: Any = intrinsic(_reduce_sum)
all_above: Any = intrinsic(_all_above)
log: Any = intrinsic(_log)
exp2: Any = intrinsic(_exp2)
