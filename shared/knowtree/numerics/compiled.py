"""The decorators for numba kernels, and the place where their machine code is kept."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core.caching import UserProvidedCacheLocator

from knowtree.numerics.linking import KernelCompiler, PartCompiler, RareCompiler

# Casts for arguments, since a function is compiled again for each literal and width of integer.
int64 = cast(Callable[[Any], int], numba.int64)
boolean = cast(Callable[[Any], bool], numba.boolean)


def _cache_folder() -> str:
    """numba checks only a function's own file for changes, so the folder is named for them all."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("numerics/*.py"), *package.glob("*/kernels/*.py")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("knowtree")
    return str(Path(base, digest[:16]))


CACHE_FOLDER = _cache_folder()


class Locator(UserProvidedCacheLocator):
    """Keeps every kernel in CACHE_FOLDER, so that each copy of the same source shares them."""

    def get_cache_path(self) -> str:
        return CACHE_FOLDER


# Kernels allocate nothing, so they run without numba's reference counts, which would otherwise
# cost more than the arithmetic.
_compile: Any = numba.njit
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPTIONS["forceinline"] = False  # or a function would take it from its first caller
_AS_PART = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": PartCompiler}


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function into each kernel that calls it. Python cannot call it."""
    return cast(Function, _compile(**_AS_PART | {"forceinline": True})(function))


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that kernels call and Python cannot."""
    return cast(Function, _compile(**_AS_PART)(function))


def rare[Function: Callable[..., Any]](function: Function) -> Function:
    """As `routine`, for a function that few courses need. It is never inlined or unrolled."""
    return cast(Function, _compile(**_AS_PART | {"pipeline_class": RareCompiler})(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, once per machine if any folder is writable."""
    dispatcher = _compile(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    config: Any = numba.config
    usual = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR = CACHE_FOLDER
    config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator,InTreeCacheLocator,UserWideCacheLocator"
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = usual
    return cast(Function, dispatcher)
