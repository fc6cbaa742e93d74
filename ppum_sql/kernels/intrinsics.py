"""Machine instructions that kernels need and numba lacks, through its documented extension API."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Int64s = NDArray[np.int64]


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, [arguments[1]])


def _atomic_add(typing_context: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, arguments[2], "monotonic")

    return types.int64(array, types.intp, types.int64), generate


def _atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_pointer(context, builder, signature, arguments), "monotonic", 8)

    return types.int64(array, types.intp), generate


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # read, keep in every cache level, data
        declared = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0"), [address, *hints]
        )
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""In a kernel, start loading `array[index]` into the cache."""

atomic_add: Callable[[Int64s, int, int], int] = intrinsic(_atomic_add)
"""In a kernel, add to `array[index]` and return the value that it had."""

atomic_load: Callable[[Int64s, int], int] = intrinsic(_atomic_load)
"""In a kernel, read a value that another thread writes. A plain read may be hoisted out of a loop."""
