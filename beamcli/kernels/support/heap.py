"""A binary heap with its worst entry on top. Of equal keys, the later item is the worse."""

from beamcli.core.layouts.frames import Heap
from beamcli.kernels.support.jit import kernel, routine


@kernel
def is_worse(key: float, item: int, other_key: float, other_item: int) -> bool:
    return key < other_key or (key == other_key and item > other_item)


@kernel
def push(heap: Heap, size: int, key: float, item: int) -> None:
    place = size
    while place > 0:
        parent = heap[(place - 1) >> 1]
        if not is_worse(key, item, parent.key, parent.item):
            break
        heap[place] = parent
        place = (place - 1) >> 1
    heap[place].key, heap[place].item = key, item


@routine
def replace_top(heap: Heap, size: int, key: float, item: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += is_worse(heap[child + 1].key, heap[child + 1].item, heap[child].key, heap[child].item)
        if not is_worse(heap[child].key, heap[child].item, key, item):
            break
        heap[place] = heap[child]
        place = child
    heap[place].key, heap[place].item = key, item


@kernel
def offer(heap: Heap, size: int, limit: int, key: float, item: int) -> int:
    """Keeps the best `limit` entries of those offered. Returns the new size."""
    if size < limit:
        push(heap, size, key, item)
        return size + 1
    if is_worse(heap[0].key, heap[0].item, key, item):
        replace_top(heap, size, key, item)
    return size


@kernel
def pop(heap: Heap, size: int) -> None:
    """Moves the top entry to the last place, outside the heap."""
    key, item = heap[size - 1].key, heap[size - 1].item
    heap[size - 1] = heap[0]
    if size > 1:
        replace_top(heap, size - 1, key, item)


@kernel
def sort_best_first(heap: Heap, size: int) -> None:
    for remaining in range(size, 1, -1):
        pop(heap, remaining)
