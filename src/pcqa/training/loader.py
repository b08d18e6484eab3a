"""The data loader. It uses a thread, because a process that has initialised CUDA cannot fork safely."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from pcqa.models.device import Device

_PREFETCH_COUNT = 2


def load_batches[T](items: Sequence[T], batches: Iterable[Iterable[int]], device: Device) -> Iterator[list[T]]:
    """Yield the items at each batch's indices. While a GPU works on one batch, the next ones are read."""

    def read_batch(indices: Iterable[int]) -> list[T]:
        return [items[index] for index in indices]

    if not device.is_accelerated or isinstance(items, list):
        yield from map(read_batch, batches)
        return
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[list[T]]] = deque()
        for indices in batches:
            pending.append(pool.submit(read_batch, indices))
            if len(pending) > _PREFETCH_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
