"""Casts for kernels, and the machine instructions that numba lacks, added through its extension API.

numba compiles a function again for each constant or narrower integer that it is passed, unless the caller
widens it. An unsigned index spares the test for a negative one. Casts are typed as the plain values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Int64s = NDArray[np.int64]

i64 = cast(Callable[[int], int], np.int64)
u32 = cast(Callable[[int], int], np.uint32)
u64 = cast(Callable[[int], int], np.uint64)
flag = cast(Callable[[bool], bool], np.bool_)

ZERO = i64(0)
"""A zero to pass between kernels: for a literal one, numba would compile the callee a second time."""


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


def _trailing_zeros(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return bits(bits), generate


def _popcount(typing_context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


popcount: Callable[[int], int] = intrinsic(_popcount)
"""In a kernel, how many bits of an integer are set."""

trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
"""In a kernel, the place of an integer's lowest set bit."""

prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""In a kernel, start loading `array[index]` into the cache."""

atomic_add: Callable[[Int64s, int, int], int] = intrinsic(_atomic_add)
"""In a kernel, add to `array[index]` and return the value that it had."""

atomic_load: Callable[[Int64s, int], int] = intrinsic(_atomic_load)
"""In a kernel, read a value that another thread writes. A plain read may be hoisted out of a loop."""
