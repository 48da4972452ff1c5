"""Compiles the functions that kernels call, only as far as a kernel needs them.

numba optimises every function twice and makes machine code of it. A helper is only ever inlined, and the kernel
is optimised as a whole, so that work would be thrown away.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _InlinedLibrary(codegen.JITCodeLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """numba looks up the address of each function's environment, so that much is loaded."""
        whole = self._final_module
        environments = (str(one) for one in whole.global_variables if one.name.startswith("_ZN08NumbaEnv"))
        self._final_module = binding.parse_assembly("\n".join(environments))
        super()._finalize_final_module()
        self._final_module = whole


class HelperCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _InlinedLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()
