"""Recording a formula and its gradient as a list of steps, from which each device's kernel is made."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


def _method(operation: Any, is_reflected: bool = False) -> Callable[["Number", Any], "Number"]:
    return lambda self, other: Number(operation, (other, self) if is_reflected else (self, other))


@dataclass(frozen=True, eq=False)
class Number:
    """Stands in for a tensor and remembers how it came about. One without operands is an input."""

    operation: Any = None  # from `operator`, or "sqrt", "log" or "if_less" (a, b, then, otherwise)
    operands: tuple["Number | float", ...] = ()

    __add__, __radd__ = _method(operator.add), _method(operator.add, True)
    __sub__, __rsub__ = _method(operator.sub), _method(operator.sub, True)
    __mul__, __rmul__ = _method(operator.mul), _method(operator.mul, True)
    __truediv__, __rtruediv__ = _method(operator.truediv), _method(operator.truediv, True)

    def __neg__(self) -> "Number":
        return self * -1

    def __gt__(self, other: Any) -> "Number":
        return _if_less(other, self, 1, 0)

    def clamp(self, min: Any, max: Any = None) -> "Number":
        raised = _if_less(self, min, min, self)
        return raised if max is None else _if_less(max, raised, max, raised)

    def sqrt(self) -> "Number":
        return Number("sqrt", (self,))

    def log(self) -> "Number":
        return Number("log", (self,))


def steps(results: Sequence[Any]) -> list[Number]:
    """Every number that the results need, each after its operands."""
    ordered: dict[Number, None] = {}

    def visit(number: Any) -> None:
        if isinstance(number, Number) and number not in ordered:
            for operand in number.operands:
                visit(operand)
            ordered[number] = None

    for result in results:
        visit(result)
    return list(ordered)


def gradients(results: Sequence[Number], slopes: Sequence[Number], inputs: Sequence[Number]) -> list[Number]:
    """The slopes of a loss at the inputs, from its slopes at the results."""
    found = dict(zip(results, slopes, strict=True))
    for number in reversed(steps(results)):
        if number in found:
            for operand, share in _shares(number, found[number]):
                if isinstance(operand, Number):
                    found[operand] = found[operand] + share if operand in found else share
    return [found[number] for number in inputs]


def _shares(number: Number, slope: Number) -> Iterator[tuple[Any, Number]]:
    match number.operation, *number.operands:
        case operator.add, first, second:
            yield from ((first, slope), (second, slope))
        case operator.sub, first, second:
            yield from ((first, slope), (second, -slope))
        case operator.mul, first, second:
            yield from ((first, slope * second), (second, slope * first))
        case operator.truediv, first, second:
            share = slope / second
            yield from ((first, share), (second, -share * number))
        case "sqrt", square:
            yield square, 0.5 * slope / number
        case "log", power:
            yield power, slope / power
        case "if_less", first, second, then, otherwise:
            yield from ((then, _if_less(first, second, slope, 0)), (otherwise, _if_less(first, second, 0, slope)))


def _if_less(*operands: Any) -> Number:
    return Number("if_less", operands)
