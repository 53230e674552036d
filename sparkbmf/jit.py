"""How kernels are compiled."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**flags: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **flags: Any) -> Any:
    """Compile a function over arrays; `flags` go to numba.

    Kernels are serial and release the GIL: the engines run one per core, and Spark would not
    know of threads that a kernel started.
    """
    if function is None:
        return partial(kernel, **flags)
    compiled = _compile(function, nogil=True, **flags)
    # From a zip, or with no writable folder, numba cannot cache and compiles on every start.
    if os.path.isfile(function.__code__.co_filename):
        with suppress(RuntimeError):
            compiled.enable_caching()
            # numba watches a kernel's own file, and would keep stale code from the files it calls.
            compiled._cache._cache_file._source_stamp = _sources_stamp(function.__module__)
    return compiled


def lean_kernel(function: F) -> F:
    """A kernel that creates and returns no array, and so can do without reference counting.

    Counting costs an atomic operation for every slice, which is more than a small kernel's work.
    """
    return kernel(_nrt=False)(function)


def inner_kernel(function: F) -> F:
    """A lean kernel that only kernels may call. With no way in from Python it compiles sooner."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


@cache
def _sources_stamp(name: str) -> bytes:
    """A hash of a module's source, and of our modules that it has imported something from."""
    module = sys.modules[name]
    origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
    imported = sorted(origin for origin in origins - {name} if origin.startswith("sparkbmf."))
    own = Path(str(module.__file__)).read_bytes()
    return hashlib.sha256(own + b"".join(map(_sources_stamp, imported))).digest()


def _compile(function: Any, **flags: Any) -> Any:
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **flags)(function)
    # Left alone, numba compiles a callee again for each constant that a caller passes to it.
    for_types = compiled.get_call_template
    compiled.get_call_template = lambda args, named: for_types(
        tuple(map(numba.types.unliteral, args)), named
    )
    return compiled
