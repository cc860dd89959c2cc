"""Sets a recording's output beside its reference, as normalised texts with nothing left to choose."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from beamcli.core.errors import InputError
from beamcli.evaluation.metrics.alternatives import best_reading
from beamcli.evaluation.metrics.normalisation import Normalisation, join_units
from beamcli.evaluation.metrics.options import Metric
from beamcli.formats.transcripts.rows import Mark, Markup, Row, marked_row


class Pair(NamedTuple):
    reference: str
    output: str
    length: int | None = None  # of a reference with markup, in the units of `Normalisation.metric`


class _Text(NamedTuple):
    plain: str
    markup: Markup = ()


class Reference:
    """What was said in one input: an utterance, or the many of an STM's recording."""

    def __init__(self, row: Row, rules: Normalisation):
        self.rules, self.turns = rules, row.turns
        self.utterances = [turn.row for turn in row.turns if turn.row] if row.turns else [row]
        self._texts = list(map(self._normalised, self.utterances))

    def pairs(self, output: Row) -> list[Pair]:
        """One for each utterance."""
        if not self.turns:
            return [self._pair(self._texts[0], self._normalised(output))]
        shares = self._cut_by_time(output) if output.words or not output.text else self._cut_by_text(output)
        return [self._pair(text, share) for text, share in zip(self._texts, shares, strict=True)]

    def errors(self, outputs: Sequence[str], metric: Metric) -> list[int]:
        """Those of each text as the output for a single utterance."""
        rules, (text,) = self.rules, self._texts
        if text.markup:
            pairs = (self._pair(text, _Text(rules.apply(output))) for output in outputs)
            return [
                distance(rules.units(pair.reference, metric), rules.units(pair.output, metric))
                for pair in pairs
            ]
        said = rules.units(text.plain, metric)
        return [distance(said, rules.units(rules.apply(output), metric)) for output in outputs]

    def ignores(self, seconds: float | None) -> bool:
        return seconds is not None and any(
            turn.row is None and turn.start <= seconds < turn.end for turn in self.turns
        )

    def _cut_by_time(self, output: Row) -> list[_Text]:
        """As in sclite, a word goes to the first turn that ends after its middle, or else to the last."""
        shares: list[list[str | Mark]] = [[] for _ in self.turns]
        place = 0
        for word in output.words:
            while place + 1 < len(self.turns) and word.middle >= self.turns[place].end:
                place += 1
            shares[place] += word.markup
        kept = (share for share, turn in zip(shares, self.turns, strict=True) if turn.row)
        return [self._normalised(marked_row(None, share)) for share in kept]

    def _cut_by_text(self, output: Row) -> list[_Text]:
        if len(self.utterances) < len(self.turns):
            raise InputError(
                f"the STM leaves stretches of time out of scoring, and the transcript of {output.id} has "
                "no word times in seconds; give a CTM, or decode with --timestamps and --frame-seconds"
            )
        rules, metric = self.rules, self.rules.metric
        units = rules.units(rules.apply(output.text), metric)
        cuts = cut_points([rules.units(text.plain, metric) for text in self._texts], units)
        return [_Text(join_units(units[start:end], metric)) for start, end in pairwise(cuts)]

    def _normalised(self, row: Row) -> _Text:
        if not row.markup:
            return _Text(self.rules.apply(row.text))
        markup: list[str | Mark] = []
        # A run of plain words is normalised as one, since "twenty five" may become 25.
        for kind, tokens in groupby(row.markup, type):
            if kind is Mark:
                markup += tokens
            else:
                markup += map(kind, self._units(self.rules.apply(" ".join(map(str, tokens)))))
        return _Text(marked_row(None, markup).text, tuple(markup))

    def _pair(self, reference: _Text, output: _Text) -> Pair:
        if not reference.markup and not output.markup:
            return Pair(reference.plain, output.plain)
        said, heard, length = best_reading(
            *(side.markup or self._units(side.plain) for side in (reference, output))
        )
        return Pair(join_units(said, self.rules.metric), join_units(heard, self.rules.metric), length)

    def _units(self, normalised: str) -> Markup:
        return tuple(self.rules.units(normalised, self.rules.metric))


def distance(reference: Sequence[str], output: Sequence[str]) -> int:
    # The hint lets long texts with few errors be compared in a narrow band.
    return Levenshtein.distance(reference, output, score_hint=32)


def cut_points(parts: Sequence[Sequence[str]], whole: Sequence[str]) -> list[int]:
    """Where to cut `whole` so that its pieces have the fewest errors against the parts; with both ends."""
    steps = Levenshtein.opcodes(list(chain.from_iterable(parts)), list(whole), score_hint=32).as_list()
    ends = [step[2] for step in steps]
    cuts = [0]
    for boundary in accumulate(map(len, parts[:-1])):
        if (place := bisect_right(ends, boundary)) == len(steps):
            cuts.append(len(whole))
        else:
            tag, start, _, whole_start, _ = steps[place]
            cuts.append(whole_start + (0 if tag == "delete" else boundary - start))
    return [*cuts, len(whole)]
