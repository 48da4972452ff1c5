"""Compiles all numba code, with a cache on disk that cannot go stale.

    @kernel
    def total(values): ...

A kernel releases the GIL. The plain Python functions that it calls, by global name or through a closure, are
compiled into it, so to specialise a loop, define it inside a `functools.cache`d factory. Its cache entry is keyed by
the bytecode and constants of everything that it reaches. numba's own cache looks at one file's date, and would run
old code after a helper was edited. `numba.extending.intrinsic` works in kernels; `overload` does not.
"""

import contextlib
import hashlib
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path
from time import perf_counter
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numba.cpython.hashing
import numpy as np
from numba.core import caching, compiler, event, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

from worthit.compiling.helpers import HelperCompiler
from worthit.compiling.scalar_numpy import STAND_INS
from worthit.workspace import collector_paused, on_deep_stack, user_cache

# Everything but "no NaNs" and "no infinities", with which divergence would go unseen.
_FAST_MATH = frozenset({"reassoc", "contract", "arcp", "nsz", "afn"})
_KNOWN_TO_NUMBA = {"numpy", "numba", "llvmlite", "math", "cmath", "operator", "random", "builtins", "heapq"}

_lock = threading.RLock()
_dispatchers: dict[str, Dispatcher] = {}


class Kernel:
    """A function that is compiled, or read from the cache, when it is first called."""

    def __init__(self, function: Any, **flags: Any) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.flags = flags
        self._dispatcher: Dispatcher | None = None

    @property
    def dispatcher(self) -> Dispatcher:
        if self._dispatcher is None:
            self._dispatcher = _jitted(self.py_func, self.flags, cached=True)
        return self._dispatcher

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return (self._dispatcher or self.dispatcher)(*arguments, **named)

    def address(self, *arguments: Any) -> int:
        """Where the machine code for arguments like these is, for `simd.call_at`."""
        dispatcher: Any = self.dispatcher
        signature = tuple(map(dispatcher.typeof_pyval, arguments))
        if signature not in dispatcher.overloads:
            dispatcher.compile(signature)
        result = dispatcher.overloads[signature]
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


class _CompilerClock(event.Listener):
    """The time for which some thread has held, or waited for, numba's compiler. Reading the cache takes it too.

    The garbage collector rests meanwhile, which saves a fifth of that time.
    """

    def __init__(self) -> None:
        self.seconds, self._depth, self._since, self._lock = 0.0, 0, 0.0, threading.Lock()
        self._pause = contextlib.ExitStack()

    def on_start(self, _: Any) -> None:
        with self._lock:
            if not self._depth:
                self._since = perf_counter()
                self._pause.enter_context(collector_paused())
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self.seconds += perf_counter() - self._since
                self._pause.close()


_clock = _CompilerClock()
event.register("numba:compiler_lock", _clock)


def running_seconds() -> float:
    """A clock that leaves out compiling."""
    return perf_counter() - _clock.seconds


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Decorates a kernel. Flags go to `numba.njit`: `@kernel(fastmath=False)` keeps the order of every sum."""
    return Kernel(function, **flags) if function else lambda later: Kernel(later, **flags)


def fingerprint(value: object) -> str:
    """A hash of a function's code, and of every function and constant that it reaches."""
    return hashlib.sha256(_described(value, (), set()).encode()).hexdigest()[:24]


def cache_folder() -> Path:
    """Where compiled code is kept. It can be deleted at any time."""
    return user_cache() / "kernels"


def names_used(code: CodeType) -> tuple[str, ...]:
    """The global and attribute names in some code, and in the functions defined inside it."""
    inner = (name for item in code.co_consts if isinstance(item, CodeType) for name in names_used(item))
    return tuple(dict.fromkeys([*code.co_names, *inner]))


def _jitted(function: FunctionType, flags: dict[str, Any], cached: bool) -> Dispatcher:
    """numba's version of a copy of the function, in which its helpers are numba's versions too."""
    flags = {"nogil": True, "fastmath": set(_FAST_MATH), "error_model": "numpy", **flags}
    key = fingerprint((function, flags, cached))
    with _lock:
        if key in _dispatchers:
            return _dispatchers[key]
        # An importable module's name would make numba import it when loading from the cache.
        scope: dict[str, Any] = {"__name__": __name__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        # Machine code is linked by name, so different code must never share one.
        copy.__qualname__ = f"{function.__name__}_{key}"
        pipeline = {} if cached else {"pipeline_class": HelperCompiler}
        dispatcher = _dispatchers[key] = numba.njit(no_cfunc_wrapper=True, **pipeline | flags)(copy)
        if cached and not numba.config.DISABLE_JIT:
            dispatcher._cache = _DiskCache(key)
            dispatcher.compile = partial(on_deep_stack, dispatcher.compile)
        names = names_used(function.__code__)
        inherited = {"fastmath": flags["fastmath"], "forceinline": True, "no_cpython_wrapper": True}
        inherited["_nrt"] = flags.get("_nrt", True)
        for name in names:
            if name in function.__globals__:
                scope[name] = _for_numba(function.__globals__[name], names, inherited)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _for_numba(original.cell_contents, names, inherited)
        return dispatcher


def _for_numba(value: Any, names: tuple[str, ...], flags: dict[str, Any]) -> Any:
    for name, replacement in STAND_INS.items():
        if value is getattr(np, name):
            return replacement
    if isinstance(value, Kernel):
        return _jitted(
            value.py_func, {"forceinline": True, "no_cpython_wrapper": True, **value.flags}, cached=False
        )
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, FunctionType) and not _is_known(value.__module__):
        return _jitted(value, flags, cached=False)
    if value is np and not STAND_INS.keys().isdisjoint(names):
        stand_in = ModuleType(np.__name__)
        vars(stand_in).update({**vars(np), **STAND_INS})
        return stand_in
    if isinstance(value, ModuleType) and not _is_known(value.__name__):
        stand_in = ModuleType(value.__name__)
        for name, member in _members(value, names).items():
            setattr(stand_in, name, _for_numba(member, tuple(set(names) - {name}), flags))
        return stand_in
    return value


def _is_known(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _KNOWN_TO_NUMBA


def _members(module: ModuleType, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(module, name) for name in sorted(names) if hasattr(module, name)}


def _described(value: Any, names: tuple[str, ...], seen: set[int]) -> str:
    def each(values: Any, names: tuple[str, ...] = names) -> str:
        return f"({','.join(_described(item, names, seen) for item in values)})"

    if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
        return repr(value)
    if isinstance(value, tuple | list):
        return each(getattr(value, "_fields", ())) + each(value)
    if isinstance(value, dict):
        return each(sorted(value.items(), key=lambda item: repr(item[0])))
    if isinstance(value, set | frozenset):
        return repr(sorted(map(repr, value)))
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, CodeType):
        return each([value.co_code, value.co_names, value.co_varnames, value.co_argcount, value.co_consts])
    if isinstance(value, Kernel | Dispatcher):
        return each([value.py_func, getattr(value, "flags", None)])
    if isinstance(value, _Intrinsic):
        return each([value._defn])
    if isinstance(value, ModuleType):
        if _is_known(value.__name__):
            return value.__name__
        return "".join(
            name + each([member], tuple(set(names) - {name}))
            for name, member in _members(value, names).items()
        )
    if isinstance(value, FunctionType) and not _is_known(value.__module__):
        if id(value) in seen:
            return value.__name__
        seen.add(id(value))
        used = names_used(value.__code__)
        reached = [value.__globals__.get(name) for name in used]
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return each([value.__name__, value.__code__, value.__defaults__, reached, enclosed], used)
    if isinstance(value, type):
        members = {name: member.value for name, member in getattr(value, "__members__", {}).items()}
        return each([value.__qualname__, getattr(value, "_fields", ()), members])
    return f"{getattr(value, '__module__', '')}.{getattr(value, '__name__', None) or repr(value)}"


class _DiskCache(caching.NullCache):
    """One file for each kernel and signature, so that processes that compile at once share no index."""

    def __init__(self, key: str) -> None:
        self._key = key

    def _file(self, signature: Any, codegen: Any) -> Path:
        versions = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        return cache_folder() / fingerprint((self._key, str(signature), codegen.magic_tuple(), versions))

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        digest, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != digest:
            return None
        # Machine code links only to the allocator and to hashing. numba's own cache loads the whole compiler too.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *serialize.cloudpickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return
        file = self._file(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        # With nowhere to write, each process compiles for itself.
        with contextlib.suppress(OSError):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
                partial.write(hashlib.sha256(payload).digest() + payload)
            Path(partial.name).replace(file)
