"""The engines run a block on every core, so BLAS and OpenMP must not start threads of their own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS's limit is the process's, and OpenMP's is the calling thread's."""
    with _libraries(len(sys.modules)).limit(limits=1):
        yield


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Finding them is slow, so it is done again only after an import, which may load another."""
    return ThreadpoolController()
