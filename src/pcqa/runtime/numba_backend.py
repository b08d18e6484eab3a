"""Compiling kernels with Numba, and caching the result.

Numba's own cache initialises the whole compiler, SciPy included, before it loads anything, which takes longer
than scoring a large cloud. It also misses a change in a callee in another file. The replacement here uses
Numba's internals, so an untested release gets Numba's own cache.
"""

import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import numba
import numpy as np
from numba.extending import typeof_impl

from pcqa.runtime.code_cache import report_compilation
from pcqa.runtime.jit import Kernel

TESTED_RELEASES = ("0.68",)
IS_TESTED_RELEASE = numba.__version__.rpartition(".")[0] in TESTED_RELEASES


def create_dispatcher(kernel: Kernel) -> Any:
    """Return the cached dispatcher through which Python calls `kernel`."""
    dispatcher = _wrap_function(kernel)
    if dispatcher is kernel.function:  # NUMBA_DISABLE_JIT is set
        return dispatcher
    if IS_TESTED_RELEASE:
        dispatcher._cache = _KernelCache(kernel)
        # The hook scans every installed package, which only compilation needs.
        dispatcher._compilation_chain_init_hook = lambda: None
    else:
        import_module("pcqa.runtime.simd_lowering")
        with suppress(RuntimeError):  # no cache directory is writable
            dispatcher.enable_caching()
    return dispatcher


def get_callee(kernel: Kernel) -> Any:
    """Return the dispatcher without a Python wrapper, which compiles faster and can take SIMD values."""
    import_module("pcqa.runtime.simd_lowering")
    if kernel.callee is None:
        kernel.callee = _wrap_function(kernel, no_cpython_wrapper=True)
    return kernel.callee


@typeof_impl.register(Kernel)
def _infer_kernel_type(kernel: Kernel, _context: Any) -> Any:
    return numba.typeof(get_callee(kernel))


def _wrap_function(kernel: Kernel, **options: Any) -> Any:
    if kernel.fastmath:
        options["fastmath"] = {"reassoc", "contract", "arcp", "nsz"}
    if kernel.standalone:
        options |= {"_nrt": False, "forceinline": True}
    # No kernel is called through a C pointer, so that wrapper would only add compilation time.
    options["no_cfunc_wrapper"] = True
    return numba.njit(nogil=True, error_model="numpy", **options)(kernel.function)


class _KernelCache:
    """Implements `numba.core.caching.NullCache`, with one file for each kernel and signature."""

    cache_path = None

    def __init__(self, kernel: Kernel):
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core import compiler, entrypoints
        from numba.core.runtime import rtsys

        code = self._kernel.load_code(_build_key(signature, context))
        if code is None:
            report_compilation()
            import_module("pcqa.runtime.simd_lowering")
            entrypoints.init_all()
            context.refresh()
            return None
        rtsys.initialize(context)
        if b"_numba_hashsecret" in code:  # the only symbols that an import registers
            import_module("numba.cpython.hashing")
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from numba.core import serialize

        if compiled.library.has_dynamic_globals or compiled.lifted:
            return
        *fields, environments = compiled._reduce()
        # Loading an environment imports its module, and those of Numba's NumPy functions are empty.
        required = [e for e in environments if e.consts or not e.globals["__name__"].startswith("numba.")]
        key = _build_key(signature, compiled.target_context)
        self._kernel.save_code(key, serialize.dumps((*fields, required)))


def _build_key(signature: Any, context: Any) -> object:
    """Numba's `magic_tuple` holds the target triple, the processor and its features."""
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__
    return str(signature), context.codegen().magic_tuple(), versions, os.getenv("NUMBA_BOUNDSCHECK")
