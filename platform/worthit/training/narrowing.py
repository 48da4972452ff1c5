"""Keeps a rule's arithmetic in float32.

To numba, `1 - beta` is a float64 even if beta is not, and one such term halves the lanes of all that follows.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import compiler, compiler_machinery, ir, untyped_passes
from numba.extending import intrinsic

_ARITHMETIC = {operator.add, operator.sub, operator.mul, operator.truediv, operator.pow}


@intrinsic
def _like(typing: Any, literal: Any, other: Any) -> Any:
    """The literal as a float32 if the other operand is one, and otherwise as it is."""
    kind = other if other == types.float32 else literal
    return kind(kind, other), lambda _, __, ___, values: values[0]


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _NarrowLiterals(compiler_machinery.FunctionPass):
    _name = "worthit_narrow_literals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        assignments = [
            line for block in state.func_ir.blocks.values() for line in block.find_insts(ir.Assign)
        ]
        constants = (line for line in assignments if isinstance(line.value, ir.Const | ir.Global))
        literals = {line.target.name: line.value.value for line in constants}
        for block in state.func_ir.blocks.values():
            for line in list(block.find_insts(ir.Assign)):
                operation = line.value
                if getattr(operation, "op", "") not in ("binop", "inplace_binop"):
                    continue
                function = operation.fn if operation.op == "binop" else operation.immutable_fn
                for side, other in (("lhs", "rhs"), ("rhs", "lhs")) if function in _ARITHMETIC else ():
                    value = literals.get(getattr(operation, side).name)
                    # A whole power is a few multiplications, and must stay whole.
                    is_whole_power = function is operator.pow and side == "rhs" and isinstance(value, int)
                    if _fits_float32(value) and not is_whole_power:
                        operands = [getattr(operation, side), getattr(operation, other)]
                        setattr(operation, side, _call_before(line, block, operands))
        return True


def _fits_float32(value: Any) -> bool:
    return type(value) in (int, float) and (value == 0 or np.finfo(np.float32).tiny < abs(value) < 1e30)


def _call_before(line: Any, block: Any, operands: list[Any]) -> Any:
    function, result = block.scope.make_temp(line.loc), block.scope.make_temp(line.loc)
    at = next(index for index, other in enumerate(block.body) if other is line)
    block.body[at:at] = [
        ir.Assign(ir.Global("_like", _like, line.loc), function, line.loc),
        ir.Assign(ir.Expr.call(function, operands, (), line.loc), result, line.loc),
    ]
    return result


class Float32Literals(compiler.CompilerBase):
    """numba's pipeline, in which a literal beside a float32 is a float32, as it is in numpy."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_NarrowLiterals, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]
