"""Running a kernel's cached machine code with llvmlite alone.

The code is called through Numba's native convention: it returns a status, and on failure a pickled exception.
Only a tested Numba release writes such code. With any other, calls go through Numba's dispatcher.
"""

import ctypes
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from pcqa.runtime.code_cache import report_compilation
from pcqa.runtime.jit import Kernel

_LOAD_LOCK = threading.Lock()
_NUMBA_RUNTIME_PREFIXES = "numba_", "NRT_", "Py"


class _ExceptionInfo(ctypes.Structure):
    _fields_ = ("pickle_address", ctypes.c_void_p), ("pickle_size", ctypes.c_int32)


class StandaloneKernel:
    """Loads one function for each signature, and calls it without the GIL."""

    def __init__(self, kernel: Kernel):
        self._kernel = kernel
        self._functions: dict[object, Callable[..., None]] = {}

    def __call__(self, *args: Any) -> None:
        signature = _describe_type(args)
        with _LOAD_LOCK:
            if signature not in self._functions:
                self._functions[signature] = self._load_function(signature, args)
        self._functions[signature](*args)

    def _load_function(self, signature: object, args: tuple[Any, ...]) -> Callable[..., None]:
        triple, processor, features = _get_target()
        target = llvm.Target.from_triple(triple)
        machine = target.create_target_machine(processor, features, opt=3, codemodel="jitdefault", jit=True)
        key = signature, _get_target(), llvm.llvm_version_info, os.getenv("NUMBA_BOUNDSCHECK")
        code = self._kernel.load_code(key)
        if code is None:
            if (code := _compile_object(self._kernel, args, machine)) is None:
                return self._kernel.dispatcher
            self._kernel.save_code(key, code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        pointers = ctypes.c_void_p, ctypes.c_void_p
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *pointers, *map(type, _flatten_arguments(args)))
        entry = prototype(engine.get_function_address("entry"))

        def call_entry(*values: Any, _engine: object = engine) -> None:  # the engine owns the code
            returned, exception = ctypes.c_void_p(), ctypes.POINTER(_ExceptionInfo)()
            entry(ctypes.byref(returned), ctypes.byref(exception), *_flatten_arguments(values))
            if exception:
                info = exception.contents
                kind, arguments, _ = pickle.loads(ctypes.string_at(info.pickle_address, info.pickle_size))
                raise kind(*arguments or ())

        return call_entry


def _compile_object(kernel: Kernel, args: tuple[Any, ...], machine: llvm.TargetMachine) -> bytes | None:
    """Return an object file that exports `entry`, or None if the kernel cannot run without Numba."""
    import numba

    from pcqa.runtime.numba_backend import IS_TESTED_RELEASE, get_callee

    def infer_type(value: Any) -> Any:
        if isinstance(value, tuple):
            return numba.types.BaseTuple.from_types(list(map(infer_type, value)), type(value))
        if isinstance(value, np.ndarray):
            return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
        return numba.float64 if isinstance(value, float | np.floating) else numba.int64

    if not IS_TESTED_RELEASE or not numba.extending.is_jitted(callee := get_callee(kernel)):
        return None
    report_compilation()
    types = tuple(map(infer_type, args))
    callee.compile(types)
    compiled: Any = callee.overloads[types]
    if compiled.signature.return_type != numba.none:
        raise TypeError(f"the standalone kernel {kernel.function.__name__} returns a value; expected None")
    module = llvm.parse_assembly(callee.inspect_llvm(types))
    if any(f.is_declaration and f.name.startswith(_NUMBA_RUNTIME_PREFIXES) for f in module.functions):
        return None
    module.get_function(compiled.fndesc.mangled_name).name = "entry"
    return machine.emit_object(module)


def _describe_type(value: Any) -> object:
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), *map(_describe_type, value)
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError(f"an array has strides {value.strides}; expected it to be C-contiguous")
        return value.dtype.str, value.ndim
    return "float" if isinstance(value, float | np.floating) else "int"


def _flatten_arguments(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _flatten_arguments(item)
    elif isinstance(value, np.ndarray):
        # The fields of Numba's array: meminfo, parent, size, item size, data, shape and strides.
        yield from (ctypes.c_void_p(), ctypes.c_void_p())
        yield from map(ctypes.c_ssize_t, (value.size, value.itemsize))
        yield ctypes.c_void_p(value.ctypes.data)
        yield from map(ctypes.c_ssize_t, value.shape + value.strides)
    else:
        yield (ctypes.c_double if _describe_type(value) == "float" else ctypes.c_int64)(value)


@cache
def _get_target() -> tuple[str, str, str]:
    """Initialise LLVM, and return the target triple, the processor's name and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # some systems do not list the features
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features
