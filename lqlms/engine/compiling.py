"""Compiling loops around a rule's hooks, with a disk cache that cannot go stale."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

from lqlms.engine.pipeline import Compiler
from lqlms.engine.simd import call_llvm

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parent.parent
# No flag that assumes finite numbers: a diverging filter has to be able to show it.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def register(function: Function, **options: Any) -> Function:
    """Let compiled code call a plain function, at no cost per call."""
    options = {"boundscheck": False, "forceinline": True, "pipeline_class": Compiler, **OPTIONS, **options}
    return register_jitable(no_cfunc_wrapper=True, **options)(function)


def inline(function: Function) -> Function:
    """Let compiled code call a plain function that allocates no arrays."""
    return register(function, _nrt=False)  # counting references costs more than a short filter does


def is_built_in(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").partition(".")[0] == PACKAGE.name


@functools.cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _description(value: Any) -> Any:
    """A function's name with all that it closes over."""
    if not inspect.isfunction(value):
        return value
    return value.__qualname__, [_description(cell.cell_contents) for cell in value.__closure__ or ()]


class _CacheByName(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba would add a pickle of the closure, and a nested function's differs from run to run."""
        return signature, codegen.magic_tuple()


def compile_loop(loop: Any, signature: tuple[Any, ...], hooks: Iterable[Any] = ()) -> Any:
    """Compile `loop` and return its entry point, which does not check its arguments' types.

    Numba notices an edit only in the loop's own file, so the name under which it is cached carries a
    digest of the engine and of the files that hold the hooks. Users' hooks are never cached.
    """
    hooks = [function for function in hooks if function]
    compiled = numba.njit(nogil=True, _nrt=False, no_cfunc_wrapper=True, **OPTIONS)(loop)
    if all(map(is_built_in, hooks)):
        sources = {*Path(__file__).parent.glob("*.py"), *(Path(inspect.getfile(f)) for f in [loop, *hooks])}
        digest = hashlib.sha256(b"".join(map(_digest, sorted(sources))))
        digest.update(repr(_description(loop)).encode())
        digest.update(repr(signature).encode())
        loop.__qualname__ = f"{loop.__name__}_{digest.hexdigest()[:16]}"
        compiled._cache = _CacheByName(loop)
    _KEEP_ALIVE.append(compiled)
    return compiled.compile(signature)


_KEEP_ALIVE: list[Any] = []


@intrinsic
def local_copy(_: Any, record: Any) -> Any:
    """A record on the stack. No array can overlap it there, so its fields can stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(record))
        copy.align = 16
        cgutils.raw_memcpy(builder, copy, args[0], context.get_constant(numba.intp, 1), record.size)
        return copy

    return record(record), generate


@intrinsic
def copy_record(_: Any, target: Any, source: Any) -> Any:
    """Numba's own assignment goes byte by byte, which keeps a `local_copy` out of the registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, *args, context.get_constant(numba.intp, 1), target.size)
        return context.get_dummy_value()

    return numba.none(target, target), generate


@intrinsic(prefer_literal=True)
def stack_array(_: Any, example: Any, count: Any) -> Any:
    """Room on the stack for a constant number of values like `example`, which may be of any type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(example), size=count.literal_value)

    return numba.types.CPointer(example)(example, count), generate


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """`condition`, marked as seldom true, so that the usual path keeps the registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, "expect", args[0], args[0].type(0))

    return numba.boolean(numba.boolean), generate


def array_type(dtype: Any, ndim: int = 1, readonly: bool = False) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=readonly)
