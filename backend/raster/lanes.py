"""Sixteen floats as one number, for numba kernels.

Arithmetic on lanes becomes LLVM vector instructions, which are as wide as the CPU has them. Unlike in a loop that the
compiler may or may not vectorise, the values stay in registers. Plain numbers mix in freely. Offsets count a float32
array's entries from its start, and nothing checks them.
"""

import operator
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .. import compiling

EXACT = {"fastmath": False}  # these kernels say themselves where arithmetic may fuse
WIDTH = 16
BLOCK = 4  # pixels along the side of a square that fills the lanes
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
INSTRUCTIONS = {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul", operator.truediv: "fdiv"}
ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest whole number in the lowest bits
POWER_OF_TWO = 0.009570102, 0.05591786, 0.24024745, 0.6931218, 0.99999926  # polynomial, to 3e-6 from -1/2 to 1/2

intrinsic: Callable[[Any], Any] = extending.intrinsic  # numba's own hints keep a parameter that callers never pass
_SOURCES = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("lanes.py", "tape.py", "projection.py"))


def kernel(function: Any, **options: Any) -> Any:
    """Compile at first use. numba's cache only watches a kernel's own file, so the name vouches for the others."""
    function.__qualname__ += f"_{zlib.crc32(_SOURCES):08x}"
    return compiling.compiled(function, **EXACT | options)


def inlined(function: Any) -> Any:
    """A piece of a kernel. It allocates nothing, so it need not count references, which threads would queue for."""
    return compiling.piece(function, forceinline=True, _nrt=False, **EXACT)


class LanesType(types.Type):
    pass


LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, FLOATS))


def calculate(builder: Any, operation: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return getattr(builder, INSTRUCTIONS[operation])(first, second, flags=["contract"])


def call(builder: Any, name: str, returns: Any, operands: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def constant(value: float) -> Any:
    return FLOATS([float(value)] * WIDTH)


def shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, length: int = WIDTH) -> Any:
    """A pointer to `length` floats."""
    start = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    return builder.bitcast(start, ir.VectorType(ir.FloatType(), length).as_pointer())


def fetch(builder: Any, pointer: Any) -> None:
    """Start bringing an address into the cache. It need not be valid."""
    for_reading, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
    operands = [builder.bitcast(pointer, cgutils.voidptr_t), for_reading, keep_near, is_data]
    call(builder, "llvm.prefetch.p0", ir.VoidType(), operands)


def _widen(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> list[Any]:
    widened = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != LANES:
            single = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(constant(0), single, ir.IntType(32)(0))
            value = shuffle(builder, first, first, [0] * WIDTH)
        widened.append(value)
    return widened


def _teach(operation: Any, meaning: Any) -> None:
    type_callable(operation)(lambda _context: lambda first, second: LANES if LANES in (first, second) else None)
    for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(operation, *kinds)(lambda *site: calculate(site[1], meaning, *_widen(*site)))


for _operation in INSTRUCTIONS:
    _teach(_operation, _operation)
_teach(operator.iadd, operator.add)


@intrinsic
def spread(_typing: Any, number: Any) -> Any:
    return LANES(number), lambda *site: _widen(*site)[0]


@intrinsic
def absolute(_typing: Any, lanes: Any) -> Any:
    return LANES(LANES), lambda _context, builder, _signature, values: call(builder, "llvm.fabs.v16f32", FLOATS, values)


@intrinsic
def root(_typing: Any, lanes: Any) -> Any:
    return LANES(LANES), lambda _context, builder, _signature, values: call(builder, "llvm.sqrt.v16f32", FLOATS, values)


@intrinsic
def if_less(_typing: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second, *choices = _widen(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", first, second), *choices)

    return LANES(first, second, then, otherwise), emit


@intrinsic
def bits_less(_typing: Any, first: Any, second: Any) -> Any:
    """A whole number with a bit set for each lane in which the first is less."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        less = builder.fcmp_ordered("<", *_widen(context, builder, signature, values))
        return builder.zext(builder.bitcast(less, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(first, second), emit


@intrinsic
def lowest_bit(_typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return bits(bits), lambda _context, builder, _signature, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def power_of_half(_typing: Any, exponent: Any) -> Any:
    """Nonsense beyond an exponent of 120."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        rounded = builder.fsub(constant(ROUNDER), values[0])
        fraction = builder.fsub(builder.fsub(constant(ROUNDER), rounded), values[0])
        power = constant(POWER_OF_TWO[0])
        for term in POWER_OF_TWO[1:]:
            power = calculate(builder, operator.add, calculate(builder, operator.mul, power, fraction), constant(term))
        whole = builder.shl(builder.bitcast(rounded, INTEGERS), INTEGERS([23] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(power, INTEGERS), whole), FLOATS)

    return LANES(exponent), emit


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, *values), align=4)

    return LANES(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, LANES), emit


@intrinsic
def add_row(_typing: Any, target: Any, target_offset: Any, source: Any, source_offset: Any, length: Any) -> Any:
    """`length` must be a constant."""
    if not isinstance(length, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        total = address(context, builder, target, values[0], values[1], length.literal_value)
        term = address(context, builder, source, values[2], values[3], length.literal_value)
        builder.store(builder.fadd(builder.load(total, align=4), builder.load(term, align=4)), total, align=4)

    return types.void(target, types.intp, source, types.intp, length), emit


@intrinsic
def store_sums(_typing: Any, array: Any, offset: Any, several: Any) -> Any:
    """Sum each of a tuple of lanes, and store the sums side by side."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        sums = cgutils.unpack_tuple(builder, values[2]) + [constant(0)] * (WIDTH - len(several))
        while len(sums) > 1:
            sums = [
                builder.fadd(*(shuffle(builder, *pair, range(first, 2 * WIDTH, 2)) for first in (0, 1)))
                for pair in zip(sums[::2], sums[1::2], strict=True)
            ]
        target = address(context, builder, array, values[0], values[1], len(several))
        builder.store(shuffle(builder, sums[0], sums[0], range(len(several))), target, align=4)

    return types.void(array, types.intp, several), emit


@intrinsic
def load_block(_typing: Any, picture: Any, top: Any, left: Any, channels: Any) -> Any:
    """A tuple with the lanes of each channel, from a square of pixels. `channels` must be a constant."""
    if not isinstance(channels, types.IntegerLiteral):
        return None
    count = channels.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [builder.load(row, align=4) for row in _block_rows(context, builder, picture, values, count)]
        pixels = _join(builder, rows)
        planes = [shuffle(builder, pixels, pixels, range(first, count * WIDTH, count)) for first in range(count)]
        return context.make_tuple(builder, signature.return_type, planes)

    return types.UniTuple(LANES, count)(picture, types.intp, types.intp, channels), emit


@intrinsic
def store_block(_typing: Any, picture: Any, top: Any, left: Any, planes: Any) -> Any:
    count = len(planes)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        joined = _join(builder, (cgutils.unpack_tuple(builder, values[3]) * BLOCK)[:BLOCK])
        for j, row in enumerate(_block_rows(context, builder, picture, values, count)):
            order = [channel * WIDTH + j * BLOCK + i for i in range(BLOCK) for channel in range(count)]
            builder.store(shuffle(builder, joined, joined, order), row, align=4)

    return types.void(picture, types.intp, types.intp, planes), emit


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        fetch(builder, address(context, builder, array, *values))

    return types.void(array, types.intp), emit


@intrinsic
def claim(_typing: Any, counter: Any) -> Any:
    """The next whole number from an int64 array of one, which no other thread gets."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


def _block_rows(context: Any, builder: Any, picture: Any, values: Any, channels: int) -> list[Any]:
    array, top, left = values[:3]
    width = builder.extract_value(context.make_array(picture)(context, builder, array).shape, 1)
    pixels = (builder.add(builder.mul(builder.add(top, top.type(j)), width), left) for j in range(BLOCK))
    offsets = (builder.mul(pixel, top.type(channels)) for pixel in pixels)
    return [address(context, builder, picture, array, offset, BLOCK * channels) for offset in offsets]


def _join(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        order = range(2 * vectors[0].type.count)
        vectors = [shuffle(builder, vectors[k], vectors[k + 1], order) for k in range(0, len(vectors), 2)]
    return vectors[0]
