"""Loads and decodes utterances on several threads, giving results in order and holding few at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from beamcli.core.errors import BeamError, InputError
from beamcli.core.parallel import map_in_groups
from beamcli.core.results import Result
from beamcli.jobs.utterances import Utterance

if TYPE_CHECKING:
    from beamcli.ctc.decoder import Decoder

Outcome = Result | BeamError

# A group shares one kernel call, which pays for short utterances. The limits keep memory flat.
_GROUP_SIZE = 32
_GROUP_BYTES = 2 << 20


def decode_utterances(
    decoder: "Decoder", utterances: Iterable[Utterance], threads: int, count: int
) -> Iterator[tuple[Utterance, Outcome]]:
    return map_in_groups(partial(_decode_group, decoder), utterances, count, threads, _GROUP_SIZE)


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
            hotwords, context = zip(*(group[at].biases for at in loaded), strict=True)
            results = decoder.decode_batch(
                list(loaded.values()), 1, hotwords, errors="return", context=context
            )
            for place, result in zip(loaded, results, strict=True):
                failed = isinstance(result, BeamError)
                outcomes[place] = InputError(f"{group[place].place}: {result}") if failed else result
            loaded, held = {}, 0
    return [(utterance, outcomes[index]) for index, utterance in enumerate(group)]
