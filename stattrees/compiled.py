"""The one place where Numba is configured.

``kernel`` marks a function that Python calls. ``inner`` and ``inline`` mark functions that
compiled code calls. None of them can allocate an array: the caller passes the workspace in,
which spares the hot loops Numba's reference counting and halves the time to compile them.
"""

import gc
import hashlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic, overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_LAST_USED = "stattrees-last-used"
_DAYS_KEPT = 30


class _LinkOnlyLibrary(JITCodeLibrary):
    """Code that is optimised and translated only as part of the kernels that call it.

    Numba would do both again at every level of calls, which doubles the time to compile. This
    overrides a private method; should Numba drop it, compiling is slower and nothing else.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        self._finalized = False
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _KernelLibrary(JITCodeLibrary):
    """A kernel with its callees made private, so that LLVM may drop their unused arguments.

    Numba passes a tuple of arrays as dozens of words, which would dominate the work in small nodes.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


@cache
def _explain_the_wait() -> None:
    """Once per process, and only to a person at a terminal."""
    if sys.stderr and sys.stderr.isatty():
        later = (
            "Later runs will start sooner."
            if cache_folder()
            else "To do this only once, set NUMBA_CACHE_DIR to a writable folder."
        )
        print(f"stattrees: compiling code for this job. {later}", file=sys.stderr)


class _Compiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if hasattr(JITCodeLibrary, "_get_module_for_linking"):
            state = self.state
            library = _LinkOnlyLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
            state.library = library(state.targetctx.codegen(), "stattrees")
            state.library.enable_object_caching()

    def compile_extra(self, function: Any) -> Any:
        _explain_the_wait()
        # Compiling makes millions of objects that stay in use, and searching them for garbage
        # would add a fifth to its time.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


# Division follows IEEE rules instead of raising, so loops need no check per element.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _Compiler,
}
_INNER_OPTIONS: Any = {**_OPTIONS, "no_cpython_wrapper": True}


def _sources_digest() -> str:
    """A hash of every file that compiled code can depend on."""
    digest = hashlib.sha256(numba.__version__.encode() + Path(__file__).read_bytes())
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name in ("inputs", "stats", "growth") or b"stattrees.compiled" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


def _remove_unused_folders(base: Path) -> None:
    """Each release has a folder of its own. The mark tells ours from other packages' folders."""
    for mark in list(base.glob(f"*/{_LAST_USED}")):
        if time.time() - mark.stat().st_mtime > _DAYS_KEPT * 24 * 3600:
            shutil.rmtree(mark.parent, ignore_errors=True)


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None if that place cannot be written to.

    Numba notices a change to a kernel's own file but not to the files of its callees, so the
    folder is named after all of them.
    """
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("stattrees")  # type: ignore[attr-defined]
    folder = Path(base, _sources_digest())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    with suppress(OSError):  # another process may be tidying too
        (folder / _LAST_USED).touch()
        _remove_unused_folders(folder.parent)
    return folder


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    folder = cache_folder()
    config: Any = numba.config
    # Numba reads its cache folder when a function is decorated; other packages keep theirs.
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        return numba.njit(cache=folder is not None, nogil=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = users_folder


def inner(function: Function) -> Function:
    """Let compiled code call the function. Called from Python, it runs as plain Python."""
    return register_jitable(**_INNER_OPTIONS)(function)


def inline(function: Function) -> Function:
    """Like `inner`, for a small function in a hot loop."""
    return register_jitable(forceinline=True, **_INNER_OPTIONS)(function)


def vectorised(function: Function) -> Function:
    """Like `inner`, for a loop without NaN whose sums may be taken in any order."""
    return register_jitable(fastmath={"reassoc", "nsz", "nnan", "contract"}, **_INNER_OPTIONS)(
        function
    )


_IMPLEMENTATIONS: dict[Callable[..., Any], dict[type, Callable[..., Any]]] = {}


def interface(declaration: Function) -> Function:
    """Declare a function whose body depends on the NamedTuple class of its first argument.

    The body is picked when the caller is compiled. Passing functions as arguments would do the
    same, but defeats the disk cache.
    """
    bodies = _IMPLEMENTATIONS[declaration] = {}

    def pick(*types: Any) -> Callable[..., Any] | None:
        return bodies.get(types[0].instance_class)

    overload(declaration, jit_options=_INNER_OPTIONS, strict=False)(pick)
    return declaration


def implements(declaration: Callable[..., Any], *classes: type) -> Callable[[Function], Function]:
    """Give the body of an `interface` for the given classes."""

    def register(body: Function) -> Function:
        _IMPLEMENTATIONS[declaration].update(dict.fromkeys(classes, body))
        return body

    return register


def _count_bits(context: Any, word: Any) -> Any:
    return numba.int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


# The number of set bits in a 64-bit word.
count_bits: Callable[[Any], int] = cast(Any, intrinsic(_count_bits))


def _add_four(context: Any, target: Any, row: Any, source: Any, source_row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(k: int) -> Any:
            data = context.make_array(signature.args[k])(context, builder, args[k]).data
            index = context.cast(builder, args[k + 1], signature.args[k + 1], numba.int64)
            four = ir.VectorType(ir.DoubleType(), 4).as_pointer()
            return builder.bitcast(builder.gep(data, [builder.mul(index, index.type(4))]), four)

        total = builder.fadd(builder.load(address(0), align=8), builder.load(address(2), align=8))
        builder.store(total, address(0), align=8)

    return numba.void(target, row, source, source_row), generate


# target[row] += source[source_row], as one instruction, for C-contiguous float64 arrays seen as
# rows of four. Numba would make four, and this is the innermost step of growing a tree.
add_four: Callable[[Any, Any, Any, Any], None] = cast(Any, intrinsic(_add_four))


def aligned(n_rows: int, n_columns: int) -> np.ndarray:
    """An empty array that starts on a cache line, so that no row of four straddles two."""
    room = np.empty(n_rows * n_columns + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + n_rows * n_columns].reshape(n_rows, n_columns)
