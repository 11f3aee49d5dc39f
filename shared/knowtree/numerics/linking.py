"""Has numba optimise each kernel once, as a whole.

By itself numba optimises every function and makes its machine code, and then does so again in
each caller. That takes most of the time to compile, and a call passes every array of a `Network`
and a `State` whether or not it is used. This overrides methods of numba's own, so it is tied to
the version that pyproject.toml names.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _PartLibrary(JITCodeLibrary):
    """The code of a function that only kernels call. It is never run by itself."""

    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        """Keep a copy for callers to link, and make machine code for no function."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally
        super()._finalize_final_module()


class _KernelLibrary(JITCodeLibrary):
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.enable_object_caching()

    def _optimize_final_module(self) -> None:
        # LLVM drops a function's unused arguments only if nothing outside can call it.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _RareLibrary(_PartLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optsize")
        super().add_ir_module(ir_module)


class PartCompiler(Compiler):
    library_class: type[JITCodeLibrary] = _PartLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(
            self.state.targetctx.codegen(), function.__qualname__
        )
        return super().compile_extra(function)


class RareCompiler(PartCompiler):
    """For a part that should be small and quick to compile, even if it then runs slower."""

    library_class = _RareLibrary


class KernelCompiler(PartCompiler):
    library_class = _KernelLibrary
