"""Tells the errors of the search from those of the models, by scoring the references."""

import math

import numpy as np
from rapidfuzz.distance import Levenshtein

from beamcli.core.errors import InputError
from beamcli.core.parallel import map_in_order
from beamcli.ctc.decoder import Decoder
from beamcli.ctc.hypotheses import ranked_by_length
from beamcli.evaluation.metrics.normalisation import Normalisation, choose_normalisation
from beamcli.evaluation.metrics.scores import Rows, Truth
from beamcli.evaluation.sets import Loaded
from beamcli.formats.transcripts.rows import Row


def reference_margins(
    decoder: Decoder, batch: list[Loaded], truth: Truth, rows: Rows, jobs: int
) -> dict[str, float | None]:
    """By how much each reference outscores a different output, both over all their alignments."""
    # A reference with alternatives, or with many utterances, is no one text that the search could have found.
    batch = [entry for entry in batch if _is_one_text(truth.references[entry.id])]
    references, outputs = ([side[entry.id].text for entry in batch] for side in (truth.references, rows))
    # The model would not write what a normaliser makes of a text.
    rules = choose_normalisation(truth.scoring | {"normalise": "none", "replace": {}}, references, outputs)

    def score(scorer: Decoder, matrix: np.ndarray, text: str) -> float:
        try:
            scored = scorer.score(matrix, text)
            power = decoder.resolved.length_penalty
            return (ranked_by_length([scored], power)[0] if power else scored).ranking_score
        except InputError:
            return -math.inf

    def margin(place: int) -> float | None:
        entry, reference, output = batch[place], references[place], outputs[place]
        if rules.apply(reference) == rules.apply(output):
            return 0.0
        changes = entry.biases.as_settings()
        scorer = decoder.replace(**changes) if changes else decoder
        wanted = score(scorer, entry.matrix, _as_decoded(reference, output, rules))
        if wanted == -math.inf:
            return None
        # An output that cannot be scored, as with an unknown-word mark, proves nothing against the search.
        found = score(scorer, entry.matrix, output)
        return wanted - found if found > -math.inf else 0.0

    margins = map_in_order(margin, range(len(batch)), jobs)
    return dict(zip((entry.id for entry in batch), margins, strict=True))


def _is_one_text(reference: Row) -> bool:
    return not reference.markup and not reference.turns


def _as_decoded(reference: str, output: str, rules: Normalisation) -> str:
    """The reference as the model would write it: the output, with only its wrong words replaced.

    Case and punctuation that do not count as errors must not count against the reference's score.
    """
    wanted, written = rules.apply(reference).split(), output.split()
    words: list[str] = []
    for step in Levenshtein.opcodes(wanted, list(map(rules.apply, written))):
        same = step.tag == "equal"
        words += written[step.dest_start : step.dest_end] if same else wanted[step.src_start : step.src_end]
    return " ".join(words)
