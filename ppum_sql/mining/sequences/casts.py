"""Casts for kernels, typed as the plain values that they stand for.

numba compiles a function again for each constant or narrower integer that it is passed, unless the caller
widens it. An unsigned index spares the test for a negative one.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

i64 = cast(Callable[[int], int], np.int64)
u32 = cast(Callable[[int], int], np.uint32)
u64 = cast(Callable[[int], int], np.uint64)
flag = cast(Callable[[bool], bool], np.bool_)
