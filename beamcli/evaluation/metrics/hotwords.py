"""How well the listed phrases were recognised, and at what cost to other words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from beamcli.core.characters import Alphabet, fold
from beamcli.evaluation.metrics.alignment import Alignment, rate
from beamcli.evaluation.metrics.normalisation import without_punctuation
from beamcli.formats.phrases import read_phrases
from beamcli.lm.pieces import joined
from beamcli.scorers.hotwords import Phrases


def phrases_of(hotwords: Any) -> Phrases:
    """For transcripts that come with no vocabulary."""
    listed = read_phrases(hotwords)
    return Phrases(
        listed,
        Alphabet(joined(text for phrase in listed for text in (phrase.text, *phrase.other_spellings))),
        has_word_marks=True,
    )


def hotword_measures(aligned: Alignment, lists: Iterable[Phrases | None]) -> dict[str, Any]:
    """Precision and recall compare how often each phrase stands in a reference and in its output.

    A substitution or deletion belongs to the reference's word, and an insertion to the inserted word.
    """
    said = written = hits = listed_length = listed_errors = 0
    for reference, output, edits, phrases in zip(
        aligned.references, aligned.outputs, aligned.edits, lists, strict=True
    ):
        if phrases is None:
            continue
        in_reference = phrases.find(reference)
        in_output = phrases.find(output) if edits else in_reference
        said, written = said + len(in_reference), written + len(in_output)
        hits += (Counter(in_reference) & Counter(in_output)).total()
        listed = _listed(aligned.units(reference), in_reference, phrases)
        listed_length += sum(listed)
        for edit in edits:
            if edit.end > edit.start:
                listed_errors += sum(listed[edit.start : edit.end])
            else:
                inserted = _listed(aligned.units(output), in_output, phrases)
                listed_errors += sum(inserted[edit.output_start : edit.output_end])
    other_errors, other_length = aligned.errors.sum() - listed_errors, aligned.lengths.sum() - listed_length
    return {
        "precision": hits / written if written else None,
        "recall": hits / said if said else None,
        "f_score": 2 * hits / (said + written) if said + written else None,
        "in_references": said,
        "in_output": written,
        "hits": hits,
        "listed_error_rate": rate(listed_errors, listed_length) if listed_length else None,
        "other_error_rate": rate(other_errors, other_length),
    }


def _listed(units: Sequence[str], found: list[str], phrases: Phrases) -> list[bool]:
    """Which words are listed; or, of a string of characters, which lie in a phrase found there."""
    if not isinstance(units, str):
        return [
            fold(word if word.isalnum() else without_punctuation(word)) in phrases.words for word in units
        ]
    listed = [False] * len(units)
    for phrase in set(found):
        for match in re.finditer(" ?".join(map(re.escape, phrase.split())), units, re.IGNORECASE):
            listed[match.start() : match.end()] = [True] * len(match[0])
    return listed
