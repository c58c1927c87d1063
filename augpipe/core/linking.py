"""A Numba compiler for functions that only compiled code calls. Importing it imports Numba.

Numba optimizes each function and makes machine code of it, and does both again for each of its
callers. Only the outermost function's code is ever run, so this compiler skips both for the others.
"""

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _NoMachineCode:
    """Stands in for the code generator, which would look for the function's variables."""

    def __init__(self, codegen: object) -> None:
        self.codegen = codegen

    def __getattr__(self, name: str) -> object:
        return getattr(self.codegen, name)

    def set_env(self, name: str, environment: object) -> None:
        pass


class _ForLinking(JITCodeLibrary):
    @property
    def codegen(self) -> _NoMachineCode:
        return _NoMachineCode(self._codegen)

    def _optimize_functions(self, module: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(Compiler):
    def define_pipelines(self) -> object:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()
