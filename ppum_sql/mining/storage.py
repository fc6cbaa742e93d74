"""What the miners build their state from: records, growing arrays, and min-heaps in an array's first places."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppum_sql.kernels import inlined, u64
from ppum_sql.model.arrays import Int64s

UInt32s = NDArray[np.uint32]  # unsigned indexes spare each access a test for negative ones
Records = NDArray[np.void]

SCRAMBLE = u64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: a product's high bits are a good hash
LOOK_AHEAD = 12  # rows between a prefetch and its use: about as long as a cache miss takes


def integers(*fields: str) -> np.dtype[np.void]:
    """A record of 64-bit integers."""
    return np.dtype([(field, "i8") for field in fields])


def enlarged(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """The array if it has `needed` places, else a larger one that starts with its first `used`."""
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


@inlined
def clear(heap: Int64s, size: int) -> None:
    for place in range(size):
        heap[place] = 0


@inlined
def insert(heap: Int64s, size: int, value: int) -> None:
    """Add a value, so that the heap has `size` + 1."""
    place = size
    while place > 0 and heap[(place - 1) >> 1] > value:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = value


@inlined
def replace_least(heap: Int64s, size: int, value: int) -> None:
    place, child = 0, 1
    while child < size:
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value
