"""The recorded projection as numba kernels, sixteen splats at a time."""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor
from torch.nn.functional import pad

from .lanes import FLOATS, WIDTH, add_row, address, calculate, call, constant, fetch, intrinsic, kernel, shuffle
from .projection import CAMERA_COLUMNS, CAMERA_SLOPED, COLUMNS, recorded
from .tape import Number, steps
from .threads import on_every_thread

CAMERAS, HARMONICS = 0, 5  # places among the tables


class Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, part: Tensor, *tables: Tensor) -> Tensor:
        part, *inputs = (tensor.contiguous() for tensor in (part, *tables))
        context.save_for_backward(part, *inputs)
        footprints = inputs[0].new_empty(len(part), COLUMNS)
        on_every_thread(_forward, *_arguments(part, inputs, [footprints]))
        return footprints

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        part, cameras, *tables = context.saved_tensors
        results = [torch.empty_like(table) for table in tables]
        totals = cameras.new_zeros(torch.get_num_threads(), len(cameras), CAMERA_SLOPED)  # a cache line a row
        on_every_thread(
            _backward, *_arguments(part, [cameras, *tables, slopes[0].contiguous()], results), totals.numpy()
        )
        return None, pad(totals.sum(0), (0, CAMERA_COLUMNS - CAMERA_SLOPED)), *results


def _arguments(part: Tensor, inputs: list[Tensor], results: list[Tensor]) -> tuple[Any, ...]:
    # A tuple's length is part of its type, so each degree of harmonics gets a kernel of its own.
    terms = (0,) * (inputs[HARMONICS].shape[1] // 3)
    return terms, part.numpy(), *(tuple(table.detach().numpy() for table in group) for group in (inputs, results))


@kernel
def _forward(worker: int, workers: int, terms: Any, part: np.ndarray, inputs: Any, results: Any) -> None:
    blocks = -(-len(part) // WIDTH)
    for block in range(blocks * worker // workers, blocks * (worker + 1) // workers):
        _run(terms, block * WIDTH, part, inputs, results)


@kernel
def _backward(
    worker: int, workers: int, terms: Any, part: np.ndarray, inputs: Any, results: Any, totals: np.ndarray
) -> None:
    blocks = -(-len(part) // WIDTH)
    camera_slopes = np.empty((WIDTH, CAMERA_SLOPED), np.float32)
    for block in range(blocks * worker // workers, blocks * (worker + 1) // workers):
        _run(terms, block * WIDTH, part, inputs, (camera_slopes, *results))
        for lane in range(min(WIDTH, len(part) - block * WIDTH)):
            camera = worker * totals.shape[1] + part[block * WIDTH + lane]
            add_row(totals, camera * CAMERA_SLOPED, camera_slopes, lane * CAMERA_SLOPED, CAMERA_SLOPED)


@intrinsic
def _run(_typing: Any, terms: Any, first: Any, part: Any, inputs: Any, results: Any) -> Any:
    """Take the splats from `first` on through the recording. Lanes past the last splat repeat it."""
    is_backward = len(results) > 1
    read, written = recorded(len(terms), is_backward)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        index = context.get_value_type(types.intp)
        parts = context.make_array(part)(context, builder, values[2])
        lanes = [index(lane) for lane in range(WIDTH)]
        last = builder.sub(parts.nitems, index(1))
        rows = [builder.add(values[1], lane) for lane in lanes]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

        def pointers(array: Any, rows: list[Any], width: int, start: int) -> list[Any]:
            offsets = (builder.add(builder.mul(row, index(width)), index(start)) for row in rows)
            return [address(context, builder, inputs[0], array, at, min(WIDTH, width - start)) for at in offsets]

        sources = list(zip(cgutils.unpack_tuple(builder, values[3]), read, strict=True))
        targets = list(zip(cgutils.unpack_tuple(builder, values[4]), written, strict=True))
        known: dict[Number, Any] = {}
        for place, (array, table) in enumerate(sources):
            source = [builder.load(builder.gep(parts.data, [row])) for row in rows] if place == CAMERAS else rows
            for start in range(0, len(table), WIDTH):
                loaded = [builder.load(pointer, align=4) for pointer in pointers(array, source, len(table), start)]
                known.update(zip(table[start:], _transpose(builder, loaded), strict=False))
        # A block is too long for the CPU to see the next one coming, so its cache lines are asked for along the way.
        lines = []
        for array, table in [*sources[1:], *targets[is_backward:]]:
            offset = builder.mul(builder.add(values[1], index(WIDTH)), index(len(table)))
            upcoming = address(context, builder, inputs[0], array, offset)
            lines += [builder.gep(upcoming, [index(line)]) for line in range(len(table))]
        todo = [number for number in steps([number for table in written for number in table]) if number.operands]
        for done, number in enumerate(todo):
            operands = [known[each] if isinstance(each, Number) else constant(each) for each in number.operands]
            known[number] = _step(builder, number.operation, operands)
            for line in lines[len(lines) * done // len(todo) : len(lines) * (done + 1) // len(todo)]:
                fetch(builder, line)
        for place, (array, table) in enumerate(targets):
            target = lanes if is_backward and place == CAMERAS else rows
            for start in range(0, len(table), WIDTH):
                columns = [known[number] for number in table[start : start + WIDTH]]
                places = pointers(array, target, len(table), start)
                for row, pointer in zip(_transpose(builder, columns), places, strict=True):
                    builder.store(row, pointer, align=4)

    return types.void(terms, types.intp, part, inputs, results), emit


def _step(builder: Any, operation: Any, operands: list[Any]) -> Any:
    if operation == "if_less":
        return builder.select(builder.fcmp_ordered("<", *operands[:2]), *operands[2:])
    if operation in ("sqrt", "log"):
        return call(builder, f"llvm.{operation}.v{WIDTH}f32", FLOATS, operands)
    return calculate(builder, operation, *operands)


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """The columns of up to WIDTH rows of up to WIDTH floats."""
    height, width = len(rows), rows[0].type.count
    rows = [shuffle(builder, row, row.type(ir.Undefined), [min(k, width) for k in range(WIDTH)]) for row in rows]
    rows += [FLOATS(ir.Undefined)] * (WIDTH - height)
    half = WIDTH // 2
    interleavings = [[start + k // 2 + k % 2 * WIDTH for k in range(WIDTH)] for start in (0, half)]
    for _ in range(half.bit_length()):
        rows = [shuffle(builder, rows[k], rows[k + half], order) for k in range(half) for order in interleavings]
    return [shuffle(builder, row, row, range(height)) for row in rows[:width]]
