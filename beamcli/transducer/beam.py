"""One utterance's beam, which moves through the encoder's frames in order.

At each step the joint network gives a token and a duration, the number of frames to move on. A token with
duration 0 stays in its frame, and a blank always moves on. RNN-T is the case whose only duration is 0.
Paths that reach one frame with the same tokens are summed.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import normalise
from beamcli.core.layouts.scorer import STATE
from beamcli.ctc.plans import Plan
from beamcli.scorers.assembly import TextScorer

# The predictor goes mostly by this many tokens. Of paths that agree in them and to the scorers,
# the best will stay ahead, so the rest give up their places.
_RECOMBINED_TOKENS = 2
# A transducer that has skipped one word skips the rest almost for free, so silence can outscore a long text
# whose every word is likely. The blank is therefore tried only within this share of the token threshold.
_BLANK_SHARE = 0.2


class Topology(NamedTuple):
    """The moves that the model can make."""

    blank: int
    durations: tuple[int, ...]
    max_symbols: int  # the last of so many tokens in one frame has to move on


@dataclass(eq=False, slots=True)
class Prefix:
    """A sequence of tokens. All its paths share what the scorers and the predictor made of it."""

    tokens: tuple[int, ...]  # from the blank that starts the predictor
    scorer_state: bytes
    fusion: float
    safe_fusion: float
    group: Any  # of those in one group and one frame, only the best goes on
    predictor_state: Any  # the parent's, until `prediction` is set
    prediction: Any = None
    children: dict[int, "Prefix"] = field(default_factory=dict)


class Emission(NamedTuple):
    token: int
    frame: int
    duration: int
    log_prob: float
    previous: "Emission | None"


class Path(NamedTuple):
    """All the alignments of a prefix that reach one frame. The likeliest gives the tokens their times."""

    prefix: Prefix
    acoustic: float
    last: Emission | None


class Beam:
    """`live` are the paths that wait for the joint network's answer at `frame`."""

    def __init__(self, frames: int, topology: Topology, plan: Plan, scorer: TextScorer):
        self.frames, self._topology, self.plan, self.scorer = frames, topology, plan, scorer
        self.frame = self._symbols = 0  # the latter counts the tokens written in this frame
        self._arrived: dict[int, dict[Prefix, Path]] = defaultdict(dict)
        start = scorer.start(1)
        fusion, safe_fusion = self._fusions(scorer.advance(start, [topology.blank]))[:, 0].tolist()
        empty = Prefix((topology.blank,), start.tobytes(), fusion, safe_fusion, None, None)
        self._add(0, Path(empty, 0.0, None))
        self._move_on()

    def step(
        self, rows: np.ndarray, tokens: np.ndarray, log_probs: np.ndarray, durations: np.ndarray
    ) -> None:
        """Extends `live[rows[i]]` by `tokens[i]`. `durations` has log-probabilities for each live path."""
        blank, lengths, max_symbols = self._topology
        self._symbols += 1
        moves = [
            [(length, each) for length, each in zip(lengths, row, strict=True) if each > -math.inf]
            for row in durations.tolist()
        ]
        chosen = self._choose(rows, tokens, log_probs)
        columns = rows[chosen].tolist(), tokens[chosen].tolist(), log_probs[chosen].tolist()
        for row, token, log_prob in zip(*columns, strict=True):
            parent, acoustic, last = self.live[row]
            prefix = parent if token == blank else parent.children[token]
            least = int(token == blank or self._symbols == max_symbols)
            for duration, duration_log_prob in moves[row]:
                duration = max(duration, least)
                emission = last if token == blank else Emission(token, self.frame, duration, log_prob, last)
                path = Path(prefix, acoustic + log_prob + duration_log_prob, emission)
                self._add(self.frame + duration, path)
        self._move_on()

    def finished(self) -> tuple[list[Path], np.ndarray]:
        """The paths that reached the end, and their finished scorer states."""
        paths = list(self._arrived[self.frames].values())
        return paths, self.scorer.finish(_states_of(paths))

    def _choose(self, rows: np.ndarray, tokens: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
        """The extensions worth following once the scorers have had their say. Their prefixes are made."""
        plan, is_blank = self.plan, tokens == self._topology.blank
        states = self.scorer.advance(_states_of(self.live).take(rows), tokens)
        fusions = self._fusions(states)
        acoustic = np.array([path.acoustic for path in self.live])[rows] + log_probs
        if not self.scorer.is_forced:
            row_best = np.maximum.reduceat(log_probs, np.searchsorted(rows, range(len(self.live))))[rows]
            acoustic[is_blank & (log_probs < row_best - _BLANK_SHARE * plan.token_threshold)] = -np.inf
        is_chosen = np.zeros(len(rows), bool)
        for scores in acoustic + fusions:
            best = np.argsort(-scores, kind="stable")[: min(plan.max_tokens * len(self.live), plan.width**2)]
            bar = scores[best[0]] - plan.beam_threshold
            is_chosen[best] |= (scores[best] >= bar) & (scores[best] > -np.inf)
        new = np.flatnonzero(is_chosen & ~is_blank)
        self._add_children(rows[new], tokens[new], states.take(new), fusions[:, new])
        return is_chosen

    def _add_children(
        self, rows: np.ndarray, tokens: np.ndarray, states: np.ndarray, fusions: np.ndarray
    ) -> None:
        columns = rows, tokens, *fusions, self.scorer.futures(states)
        for state, *values in zip(states, *(column.tolist() for column in columns), strict=True):
            row, token, fusion, safe_fusion, future = values
            if token not in (parent := self.live[row].prefix).children:
                spelled = (*parent.tokens, token)
                group = self._group(spelled, future)
                parent.children[token] = Prefix(
                    spelled, state.tobytes(), fusion, safe_fusion, group, parent.predictor_state
                )

    def _fusions(self, states: np.ndarray) -> np.ndarray:
        """What the scorers add in each of the two rankings."""
        fusions = np.stack([states["fusion"], states["safe_fusion"]])
        if self.plan.heuristic_weight:
            fusions -= self.plan.heuristic_weight * self.scorer.bytes_to_end[states["grammar"]["state"]]
        return fusions

    def _group(self, tokens: tuple[int, ...], future: int) -> Any:
        if self.plan.recombine and self.plan.nbest == 1:
            return tokens[-_RECOMBINED_TOKENS:], future
        # Variants meet a token after they part, so that a mark is judged with what follows it.
        if self.plan.recombine and self.scorer.settings.distinct == "normalised":
            return bare_words(self.scorer.vocabulary.text(tokens)), tokens[-1], future
        return tokens

    def _add(self, frame: int, path: Path) -> None:
        paths = self._arrived[min(frame, self.frames)]
        if other := paths.get(path.prefix):
            best = other if other.acoustic >= path.acoustic else path
            total = best.acoustic + math.log1p(math.exp(-abs(other.acoustic - path.acoustic)))
            path = Path(path.prefix, total, best.last)
        paths[path.prefix] = path

    def _move_on(self) -> None:
        """To the earliest frame that has paths worth following. At the end, none is live."""
        self.live: list[Path] = []
        while not self.live and (frame := min(self._arrived, default=self.frames)) < self.frames:
            if frame != self.frame:
                self.frame, self._symbols = frame, 0
            paths = list(self._arrived.pop(frame).values())
            # Credit for half a hotword may be taken back, and half a grammar's sentence may lead nowhere.
            kept = self._leaders(paths, _score) + self._leaders(paths, _safe_score)
            self.live = list({path.prefix: path for path in kept}.values())

    def _leaders(self, paths: list[Path], score: Callable[[Path], float]) -> list[Path]:
        # Paths further on have paid for more of the audio, so they may set the bar but never have to meet it.
        rivals = [*paths, *(path for later in self._arrived.values() for path in later.values())]
        bar = max(map(score, rivals)) - self.plan.beam_threshold
        leaders: dict[Any, Path] = {}
        for path in sorted(paths, key=score, reverse=True):
            if len(leaders) == self.plan.width or score(path) < bar or score(path) == -math.inf:
                break
            leaders.setdefault(path.prefix.group, path)
        return list(leaders.values())


def bare_words(text: str) -> str:
    """Equal for variants in case and punctuation. At a word's edge an apostrophe is a quotation mark."""
    return " ".join(filter(None, (word.strip("'") for word in normalise(text).split())))


def _score(path: Path) -> float:
    return path.acoustic + path.prefix.fusion


def _safe_score(path: Path) -> float:
    return path.acoustic + path.prefix.safe_fusion


def _states_of(paths: list[Path]) -> np.ndarray:
    # As bytes, since NumPy takes far longer to join arrays of nested records.
    return np.frombuffer(b"".join([path.prefix.scorer_state for path in paths]), STATE)
