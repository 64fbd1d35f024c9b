"""A Numba compiler that leaves each division where its author put it.

Once LLVM may reorder sums, it also turns (μ / power)·e into (μ·e) / power. Each sample then waits for a
division that could have been done ahead, which costs a short filter a quarter of its time.
"""

from typing import Any

from numba import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _Lower(Lower):
    def post_lower(self) -> None:
        for block in self.function.blocks:
            for instruction in block.instructions:
                if instruction.opname == "fdiv":
                    instruction.flags.append("nsz")  # Numba adds its own flags only where there are none
        records = {f"arg.{name}" for name in self.fndesc.args if isinstance(self.typeof(f"arg.{name}"), types.Record)}
        for argument in self.function.args:
            if argument.name in records:
                argument.add_attribute("noalias")
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "lowering_with_divisions_in_place"
    lowering_class = _Lower


class DivisionsInPlace(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_Lowering if kind is NativeLowering else kind, t) for kind, t in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
