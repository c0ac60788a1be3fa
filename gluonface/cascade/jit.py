"""Numba compilation of the kernels that Python calls."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` for a function that releases the GIL, and is cached on disk where possible."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # neither the package's directory nor the user's cache can be written
            return numba.njit(nogil=True, **options)(function)

    return decorate
