"""Loads and decodes utterances on several threads, giving results in order and holding few at a time."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from beamcli.core.errors import BeamError, InputError
from beamcli.core.results import Result
from beamcli.jobs.utterances import Utterance

if TYPE_CHECKING:
    from beamcli.ctc.decoder import Decoder

T = TypeVar("T")
R = TypeVar("R")
Outcome = Result | BeamError

# A group shares one kernel call, which pays for short utterances. The limits keep memory flat
# and progress steady.
_GROUP_SIZE = 32
_GROUP_BYTES = 2 << 20
_GROUP_SECONDS = 0.1
_GROUPS_PER_THREAD = 8


def decode_utterances(
    decoder: "Decoder", utterances: Iterable[Utterance], threads: int, count: int
) -> Iterator[tuple[Utterance, Outcome]]:
    # Small jobs get small groups, or a few long recordings would all fall to one thread.
    most = max(1, min(_GROUP_SIZE, count // (threads * _GROUPS_PER_THREAD)))
    size, remaining = 1, iter(utterances)

    def decode(group: Sequence[Utterance]) -> list[tuple[Utterance, Outcome]]:
        nonlocal size
        started = time.monotonic()
        outcomes = _decode_group(decoder, group)
        is_quick = time.monotonic() - started < _GROUP_SECONDS
        size = min(most, 2 * len(group)) if is_quick else max(1, len(group) // 2)
        return outcomes

    groups = iter(lambda: list(islice(remaining, size)), [])
    return chain.from_iterable(map_in_order(decode, groups, threads))


def map_in_order(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `Executor.map`, but takes items only as results are used.

    Even one thread is not the caller's, since a thread inside a kernel cannot hear Ctrl-C.
    """
    pool = ThreadPoolExecutor(threads)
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


def _decode_group(decoder: "Decoder", group: Sequence[Utterance]) -> list[tuple[Utterance, Outcome]]:
    outcomes: dict[int, Outcome] = {}
    loaded: dict[int, np.ndarray] = {}
    held = 0
    for index, utterance in enumerate(group):
        try:
            loaded[index] = utterance.load()
            held += loaded[index].nbytes
        except BeamError as error:
            # A traceback would keep this frame, and so its matrices, alive.
            outcomes[index] = error.with_traceback(None)
        if loaded and (held > _GROUP_BYTES or index == len(group) - 1):
            results = decoder.decode_batch(list(loaded.values()), jobs=1, errors="return")
            for place, result in zip(loaded, results, strict=True):
                failed = isinstance(result, BeamError)
                outcomes[place] = InputError(f"{group[place].place}: {result}") if failed else result
            loaded, held = {}, 0
    return [(utterance, outcomes[index]) for index, utterance in enumerate(group)]
