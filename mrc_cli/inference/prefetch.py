"""Iteration on a background thread."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from threading import Condition, Lock, Thread

_READY_TIMEOUT_SECONDS = 0.0005


class _Prefetcher[T]:
    """An iterator whose items a producer thread computes. See `prefetch_items`."""

    def __init__(
        self,
        items: Iterable[T],
        get_depth: Callable[[], int],
        discard: Callable[[T], None],
        measure: Callable[[T], float],
    ) -> None:
        self._get_depth, self._discard, self._measure = get_depth, discard, measure
        self._buffer: deque[tuple[T, float]] = deque()
        self._size = 0.0
        self._end: BaseException | None = None  # StopIteration, or the producer's error
        self._is_closed = False
        self._lock = Lock()
        self._condition = Condition(self._lock)
        Thread(target=self._produce_items, args=(items,), name="mrc-prefetch", daemon=True).start()

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        with self._lock:
            while not self._buffer:
                if self._end is not None:
                    raise self._end
                self._condition.wait()
            item, size = self._buffer.popleft()
            self._size -= size
            self._condition.notify()
        return item

    def is_ready(self) -> bool:
        """Return whether an item is buffered, after briefly letting the producer run."""
        if not self._buffer:
            with self._lock:
                self._condition.wait_for(lambda: self._buffer or self._end, _READY_TIMEOUT_SECONDS)
        return bool(self._buffer)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._condition.notify()
        while self._buffer:
            self._discard(self._buffer.popleft()[0])

    def _produce_items(self, items: Iterable[T]) -> None:
        end: BaseException = StopIteration()
        try:
            for item in items:
                size = self._measure(item)
                with self._lock:
                    if self._is_closed:
                        return self._discard(item)
                    self._buffer.append((item, size))
                    self._size += size
                    self._condition.notify()
                    while self._size >= self._get_depth() and not self._is_closed:
                        self._condition.wait()
        except BaseException as error:
            end = error
        with self._lock:
            self._end = end
            self._condition.notify()


def prefetch_items[T](
    items: Iterable[T],
    get_depth: Callable[[], int],
    discard: Callable[[T], None],
    measure: Callable[[T], float] = lambda _: 1,
) -> Generator[T, None, None]:
    """Yield `items` in order, while a producer thread computes the next ones.

    A buffered item is yielded even while the producer is blocked, for example on a pipe.

    Args:
        items: The iterable, whose exceptions are raised in the consumer.
        get_depth: Returns the total size of buffered items at which the producer waits.
        discard: Called with each unconsumed item if the consumer stops early.
        measure: Returns an item's size.
    """
    with closing(_Prefetcher(items, get_depth, discard, measure)) as prefetcher:
        for item in prefetcher:  # noqa: UP028 (`yield from` would close it twice)
            yield item


class Lookahead[T]:
    """An iterator that can tell whether its next item is available without blocking.

    It reads no item ahead, and starts no thread, until `is_ready` is first called.
    """

    def __init__(self, items: Iterator[T], max_size: int, measure: Callable[[T], float]) -> None:
        self._items, self._max_size, self._measure = items, max_size, measure
        self._prefetcher: _Prefetcher[T] | None = None

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        return next(self._prefetcher or self._items)

    def is_ready(self) -> bool:
        """Return whether there is a next item, and it has been read."""
        if self._prefetcher is None:
            max_size = self._max_size
            self._prefetcher = _Prefetcher(
                self._items, lambda: max_size, lambda _: None, self._measure
            )
        return self._prefetcher.is_ready()

    def close(self) -> None:
        if self._prefetcher:
            self._prefetcher.close()
