"""Numba's compiler, with the two hints to LLVM that a short filter needs."""

from typing import Any, ClassVar

from numba import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_DATA_POINTER = 4  # its place among the fields in which Numba passes an array


class _Lower(Lower):
    def post_lower(self) -> None:
        self._keep_divisions_in_place()
        self._rule_out_overlaps()
        super().post_lower()

    def _keep_divisions_in_place(self) -> None:
        """Once LLVM may reorder sums, it also turns (μ / power)·e into (μ·e) / power.

        Each sample then waits for a division that could have been done ahead.
        """
        for block in self.function.blocks:
            for instruction in block.instructions:
                if instruction.opname == "fdiv":
                    instruction.flags.append("nsz")  # Numba adds its own flags only where there are none

    def _rule_out_overlaps(self) -> None:
        """Nothing overlaps the filter's record, or an array that the compiler's class names.

        Tests for overlap would keep the record out of the registers, and short loops out of the vector unit.
        """
        names = [f"arg.{name}" for name in self.fndesc.args]
        apart = [name for name in names if isinstance(self.typeof(name), types.Record)]
        apart += [f"{name}.{_DATA_POINTER}" for name in names[self.metadata["arrays_apart"]]]
        for argument in self.function.args:
            if argument.name in apart:
                argument.add_attribute("noalias")


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "lowering_for_short_filters"
    lowering_class = _Lower


class Compiler(CompilerBase):
    arrays_apart: ClassVar[slice] = slice(0)  # the arguments that no other argument overlaps
    more_passes: ClassVar[tuple[Any, ...]] = ()  # each with the pass that it follows

    def define_pipelines(self) -> list[Any]:
        self.state.metadata["arrays_apart"] = self.arrays_apart
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_Lowering if kind is NativeLowering else kind, t) for kind, t in pipeline.passes]
        for added, after in self.more_passes:
            pipeline.add_pass_after(added, after)
        pipeline.finalize()
        return [pipeline]


class SecondArgumentApart(Compiler):
    arrays_apart = slice(1, 2)
