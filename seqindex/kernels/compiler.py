"""Compiling without the work that numba does twice. It uses numba's private names, as `cache` does.

numba optimises each helper and makes machine code of it, and then does both again inside every kernel that
calls it. Only the second time counts.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# This is looked up now, so that a name that has moved fails the import and not a search.
_keep_for_callers: Any = JITCodeLibrary._get_module_for_linking


class _HelperLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._finalized = True
        _keep_for_callers(self)  # Callers link a copy. This linkage makes no machine code of the original.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class HelperCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        library: Any = _HelperLibrary
        self.state.library = library(self.state.targetctx.codegen(), func.__qualname__)
        return Compiler.compile_extra(self, func)
