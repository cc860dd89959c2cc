"""Shares work out to threads. Results come in the order of their items."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import Lock, Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A group should be long enough to hide the cost of a call, and short enough to keep progress steady.
_GROUP_SECONDS = 0.1
_GROWTH = 8
_GROUPS_PER_THREAD = 6


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `Executor.map`, but takes items only as results are used.

    Even a single thread is not the caller's, since a thread inside a kernel cannot hear Ctrl-C.
    """
    pool = ThreadPoolExecutor(max(1, threads))
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_groups(
    function: Callable[[list[T]], Iterable[R]],
    items: Iterable[T],
    count: int,
    threads: int,
    largest: int,
    lazily: bool = True,
) -> Iterator[R]:
    """As `map_in_order`, for a function of a list of items. The lists grow while they are quick.

    `count` is about how many items there are, so that every thread gets a share of a small job.
    Unless it is to be done `lazily`, all the work is done before this returns.
    """
    if threads > 1:
        largest = max(1, min(largest, count // (threads * _GROUPS_PER_THREAD)))
    size, remaining = 1, iter(items)

    def timed(group: list[T]) -> list[R]:
        nonlocal size
        started = time.perf_counter()
        results = list(function(group))
        fitting = len(group) * _GROUP_SECONDS / max(time.perf_counter() - started, 1e-9)
        size = max(1, min(int(fitting), _GROWTH * len(group), largest))
        return results

    groups = iter(lambda: list(islice(remaining, size)), [])
    return chain.from_iterable((map_in_order if lazily else _map_now)(timed, groups, min(threads, count)))


def _map_now(function: Callable[[T], R], items: Iterator[T], threads: int) -> list[R]:
    """The caller's thread works too, so none has to be woken for each result. That saves a tenth."""
    numbered, lock = enumerate(items), Lock()
    results: dict[int, R] = {}
    failures: list[BaseException] = []

    def take() -> tuple[int, T] | None:
        with lock:
            return None if failures else next(numbered, None)

    def work() -> None:
        try:
            for place, item in iter(take, None):
                results[place] = function(item)
        except BaseException as error:
            failures.append(error)

    others = [Thread(target=work) for _ in range(threads - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]
    return [results[place] for place in range(len(results))]
