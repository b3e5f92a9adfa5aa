"""Thread pools with cooperative cancellation. No task outlives the block that started it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

# Each thread holds its own copy of the network.
THREAD_COUNT = min(os.cpu_count() or 1, 4)
# The current thread's work is cancelled as soon as any of these functions returns True.
cancellation_checks = ContextVar[tuple[Callable[[], bool], ...]]("cancellation_checks", default=())


class Cancelled(BaseException):
    """Cancellation signal. As a BaseException, it is not caught by `except Exception`."""


def raise_if_cancelled() -> None:
    if any(is_cancelled() for is_cancelled in cancellation_checks.get()):
        raise Cancelled


@contextmanager
def open_thread_pool(thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a thread pool whose tasks are cancelled with the caller, or when the block exits.

    On exit, pending tasks are dropped, and running ones are awaited until they return or next
    call `raise_if_cancelled`.
    """
    has_exited = threading.Event()
    checks = (*cancellation_checks.get(), has_exited.is_set)
    pool = ThreadPoolExecutor(thread_count, initializer=cancellation_checks.set, initargs=(checks,))
    try:
        yield pool
    finally:
        has_exited.set()
        pool.shutdown(cancel_futures=True)


def map_parallel[T, ResultT](
    function: Callable[[T], ResultT], items: Iterable[T]
) -> Iterator[ResultT]:
    """Yield `function(item)` in order, submitting at most `THREAD_COUNT` items in advance."""

    def call_unless_cancelled(item: T) -> ResultT:
        raise_if_cancelled()
        return function(item)

    with open_thread_pool(THREAD_COUNT) as pool:
        futures = deque[Future[ResultT]]()
        for item in items:
            futures.append(pool.submit(call_unless_cancelled, item))
            if len(futures) > THREAD_COUNT:
                yield futures.popleft().result()
        yield from (future.result() for future in futures)


def run_to_completion[ResultT](steps: Generator[object, None, ResultT]) -> ResultT:
    """Exhaust the generator `steps` and return its return value."""
    while True:
        raise_if_cancelled()
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value
