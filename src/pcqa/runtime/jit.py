"""The `compile_kernel` decorator, which compiles a function with Numba on its first call.

Kernels release the GIL, and `threads.map_chunks` splits the rows. That compiles several times faster than
Numba's `parallel=True`, uses no CPU while it waits, and is safe to call from the user's own threads.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache, cached_property, update_wrapper
from numbers import Number
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, overload

import numpy as np

from pcqa.runtime import code_cache

_COMPILER_SOURCES = "jit.py", "numba_backend.py", "simd_lowering.py", "standalone.py"


class Kernel[**P, R]:
    """A function that Python code and other kernels call with positional arguments."""

    def __init__(self, function: Callable[P, R], fastmath: bool, standalone: bool):
        self.function: Any = function
        self.fastmath, self.standalone = fastmath, standalone
        self.callee: Any = None
        """The Numba dispatcher that other kernels call, once one of them is compiled."""
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._entry_point(*args, **kwargs)

    @cached_property
    def _entry_point(self) -> Any:
        if self.standalone and os.environ.get("PCQA_KERNELS") != "numba":
            from pcqa.runtime.standalone import StandaloneKernel

            return StandaloneKernel(self)
        return self.dispatcher

    @cached_property
    def dispatcher(self) -> Any:
        """The Numba dispatcher that Python code calls."""
        from pcqa.runtime.numba_backend import create_dispatcher

        return create_dispatcher(self)

    def load_code(self, key: object) -> bytes | None:
        """Return the cached code for `key`, which identifies the signature and the target machine."""
        return code_cache.load_code(*self._locate_code(key))

    def save_code(self, key: object, code: bytes) -> None:
        code_cache.save_code(*self._locate_code(key), code)

    def _locate_code(self, key: object) -> tuple[Path, str, bytes]:
        source = Path(self.function.__code__.co_filename)
        identity = repr((self.function.__module__, self.function.__qualname__, key))
        name = f"{source.stem}.{self.function.__name__}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        digest = hashlib.sha256(b"".join(_hash_file(Path(__file__).with_name(n)) for n in _COMPILER_SOURCES))
        for dependency in _iter_dependencies(self, set()):
            digest.update(dependency)
        return source.parent, f"{name}.kernel", digest.digest()


@overload
def compile_kernel[**P, R](function: Callable[P, R], /) -> Kernel[P, R]: ...
@overload
def compile_kernel[**P, R](
    *, fastmath: bool = False, standalone: bool = False
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def compile_kernel(function: Any = None, /, *, fastmath: bool = False, standalone: bool = False) -> Any:
    """Mark a module-level function for compilation.

    Args:
        fastmath: Allow sums to be reordered so that they vectorise. Infinities and NaN still work. Without
            it arithmetic is exact IEEE, so ties fall alike on every processor.
        standalone: The kernel allocates nothing, so its cached code runs without importing Numba, which takes
            as long as comparing two large clouds. Called from Python, it takes C-contiguous arrays, numbers
            and tuples of those, and returns None.
    """
    if function is None:
        return lambda decorated: Kernel(decorated, fastmath, standalone)
    return Kernel(function, fastmath, standalone)


def _iter_dependencies(caller: Kernel, visited: set[Kernel]) -> Iterator[bytes]:
    """Yield what is compiled into a kernel: its source and constants, and those of its callees."""
    visited.add(caller)
    code = caller.function.__code__
    yield _hash_file(Path(code.co_filename)) or code.co_code + repr(code.co_consts).encode()
    names = sorted(_collect_names(code))
    values = [caller.function.__globals__.get(name) for name in names]
    # An attribute of a module, as in `morton.hash_integer`, is compiled in too.
    modules = [value for value in values if isinstance(value, ModuleType) and value is not np]
    for value in values + [vars(module).get(name) for module in modules for name in names]:
        if isinstance(value, Kernel) and value not in visited:
            yield from _iter_dependencies(value, visited)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, Number | tuple):
            yield repr(value).encode()


def _collect_names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_collect_names(c) for c in code.co_consts if isinstance(c, CodeType)))


@cache
def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else b""
