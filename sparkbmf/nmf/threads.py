"""The engines run a block on every core, so BLAS and OpenMP must not start threads of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS's limit is the process's, and OpenMP's is the calling thread's."""
    with _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import_module("sklearn")  # only the libraries that are loaded can be found
    return ThreadpoolController()
