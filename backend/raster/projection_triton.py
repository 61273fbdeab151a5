"""The recorded projection as Triton kernels, a splat to a thread."""

import linecache
import operator
from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .projection import CAMERA_COLUMNS, COLUMNS, recorded
from .tape import Number, steps

GROUP = 128  # splats to a program
TEMPLATES = {
    operator.add: "{} + {}",
    operator.sub: "{} - {}",
    operator.mul: "{} * {}",
    operator.truediv: "{} / {}",
    "sqrt": "tl.sqrt({})",
    "log": "tl.log({})",
    "if_less": "tl.where({} < {}, {}, {})",
}


class Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, part: Tensor, *tables: Tensor) -> Tensor:
        part, *inputs = (tensor.contiguous() for tensor in (part, *tables))
        context.save_for_backward(part, *inputs)
        footprints = inputs[0].new_empty(len(part), COLUMNS)
        kernel = generated(inputs[-1].shape[1] // 3, False)
        kernel[(-(-len(part) // GROUP),)](len(part), part, *inputs, footprints)
        return footprints

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        part, cameras, *tables = context.saved_tensors
        results = [torch.zeros_like(cameras), *map(torch.empty_like, tables)]
        kernel = generated(tables[-1].shape[1] // 3, True)
        kernel[(-(-len(part) // GROUP),)](len(part), part, cameras, *tables, slopes[0].contiguous(), *results)
        return None, *results


@cache
def generated(terms: int, is_backward: bool) -> Any:
    """A kernel of the number of splats, their parts, and the tables that `recorded` reads and writes."""
    read, written = recorded(terms, is_backward)
    names = {number: f"n{k}" for k, number in enumerate(steps([number for table in written for number in table]))}
    body = [f"splat = tl.program_id(0).to(tl.int64) * {GROUP} + tl.arange(0, {GROUP})", "live = splat < count"]
    body += ["row = tl.minimum(splat, count - 1)", "camera = tl.load(part + row)"]
    places = {
        number: f"read{k} + {'row' if k else 'camera'} * {len(table)} + {column}"
        for k, table in enumerate(read)
        for column, number in enumerate(table)
    }
    for number, name in names.items():
        operands = (names[each] if isinstance(each, Number) else repr(float(each)) for each in number.operands)
        value = f"tl.load({places[number]})" if number in places else TEMPLATES[number.operation].format(*operands)
        body.append(f"{name} = {value}")
    for k, table in enumerate(written):
        if is_backward and k == 0:
            # A program sums a camera's slopes first, or every thread would queue to add to the same few numbers.
            body.append("for each in range(tl.min(camera), tl.max(camera) + 1):")
            body.append("    own = live & (camera == each)")
            line = "    tl.atomic_add(written0 + each * {width} + {j}, tl.sum(tl.where(own, {name}, 0)), sem='relaxed')"
            body += [line.format(width=CAMERA_COLUMNS, j=j, name=names[each]) for j, each in enumerate(table)]
        else:
            line = "tl.store(written{k} + row * {width} + {j}, {name}, live)"
            body += [line.format(k=k, width=len(table), j=j, name=names[each]) for j, each in enumerate(table)]
    tables = [f"read{k}" for k in range(len(read))] + [f"written{k}" for k in range(len(written))]
    name = f"project_{terms}_{'backward' if is_backward else 'forward'}"
    source = "\n    ".join([f"def {name}(count, part, {', '.join(tables)}):", *body]) + "\n"
    # Triton compiles a function from its source, which it looks up by file name.
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    scope: dict[str, Any] = {"tl": tl, "__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return triton.jit(scope[name], do_not_specialize=["count"])
