"""torchaudio's `ctc_decoder`. docs/migrating.md says what each argument means here."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.align.timing import fitted_spans
from beamcli.ctc.decoder import Decoder
from beamcli.formats.extras import require
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.word_marks import pieces_of

torch = require("torch")

# flashlight needs its threshold of 50 because it does not recombine. Past this, only the time grows.
_WIDEST_THRESHOLD = 10.0


class CTCHypothesis(NamedTuple):
    tokens: Any  # a LongTensor
    words: list[str]  # empty without a lexicon
    score: float
    timesteps: Any  # an IntTensor: each token's first frame, counted from 1


class CTCDecoder:
    """Made by `ctc_decoder`."""

    def __init__(self, decoder: Decoder, silence: int, sil_score: float, unk_word: str) -> None:
        self.decoder, self.nbest, self.blank = decoder, decoder.settings.nbest, decoder.vocabulary.blank
        self._silence, self._sil_score, self._unk_word = silence, sil_score, unk_word
        self._chunks: list[Any] = []

    def __call__(self, emissions: Any, lengths: Any = None) -> list[list[CTCHypothesis]]:
        if emissions.ndim != 3:
            raise InputError(f"emissions has shape {tuple(emissions.shape)}; expected batch, frame, token")
        return list(map(self._decode, self.decoder.reader.split(emissions, lengths)))

    def decode_begin(self) -> None:
        self._chunks = []

    def decode_step(self, emissions: Any) -> None:
        """Nothing can be read before `get_final_hypothesis`, so the search waits for that."""
        self._chunks.append(self.decoder.reader.prepare_chunk(emissions).copy())

    def decode_end(self) -> None:
        """The hypotheses are finished whenever they are asked for."""

    def get_final_hypothesis(self) -> list[CTCHypothesis]:
        return self._decode(np.concatenate(self._chunks or [np.empty((0, 0))]))

    def idxs_to_tokens(self, idxs: Any) -> list[str]:
        labels = self.decoder.vocabulary.labels
        return [labels[int(index)] for index in idxs]

    def _decode(self, emissions: Any) -> list[CTCHypothesis]:
        matrix = self.decoder.reader.prepare(emissions)
        if self._sil_score:
            matrix = matrix.copy()
            matrix[:, self._silence] += self._sil_score
        # flashlight adds the emissions up as they are, where Decoder normalises each frame.
        normaliser = float(torch.tensor(matrix, dtype=torch.float32).logsumexp(1).sum())
        return [self._hypothesis(each, matrix, normaliser) for each in self.decoder.decode(matrix).nbest]

    def _hypothesis(self, found: Hypothesis, matrix: np.ndarray, normaliser: float) -> CTCHypothesis:
        spans = fitted_spans(matrix, self.decoder.vocabulary, [found.tokens])
        tokens, timesteps = spans["token"].tolist(), (spans["start"] + 1).tolist()
        if self._silence != self.blank:
            # flashlight's path has one more frame at each end, of silence, which merges with any beside it.
            if tokens[:1] == [self._silence] and timesteps[0] == 1:
                del tokens[0], timesteps[0]
            tokens, timesteps = [self._silence, *tokens], [0, *timesteps]
            if tokens[-1] != self._silence or spans["end"].max(initial=0) < len(matrix):
                tokens, timesteps = [*tokens, self._silence], [*timesteps, len(matrix) + 1]
        written = [] if self.decoder.settings.lexicon is None else found.text.split()
        words = [self._unk_word if word == "<unk>" else word for word in written]
        return CTCHypothesis(
            _tensor(tokens, np.int64), words, found.score + normaliser, _tensor(timesteps, np.int32)
        )


def ctc_decoder(
    lexicon: str | os.PathLike[str] | None,
    tokens: str | os.PathLike[str] | Sequence[str],
    lm: Any = None,
    lm_dict: str | None = None,
    nbest: int = 1,
    beam_size: int = 50,
    beam_size_token: int | None = None,
    beam_threshold: float = 50,
    lm_weight: float = 2,
    word_score: float = 0,
    unk_score: float = -math.inf,
    sil_score: float = 0,
    log_add: bool = False,
    blank_token: str = "-",
    sil_token: str = "|",
    unk_word: str = "<unk>",
) -> CTCDecoder:
    """`lm_dict` and `log_add` change nothing: a model lists its words, and alignments are always summed."""
    vocabulary = _vocabulary(tokens, blank_token, sil_token)
    options: dict[str, Any] = {"beta": 0.0}
    if lexicon:
        options = {"lexicon": Path(lexicon), "beta": word_score, "on_mismatch": "force"}
        if unk_score > -math.inf:
            options |= {"on_mismatch": "unk", "mismatch_cost": max(0.0, -unk_score)}
    decoder = Decoder(
        vocab=vocabulary,
        layout="BTV",
        scale="logits",
        lm=lm,
        alpha=lm_weight / math.log(10),
        unk_weight=0.0,
        nbest=nbest,
        beam_width=beam_size,
        max_tokens=beam_size_token,
        beam_threshold=min(beam_threshold, _WIDEST_THRESHOLD),
        **options,
    )
    return CTCDecoder(decoder, vocabulary.labels.index(sil_token), sil_score, unk_word)


def _vocabulary(tokens: str | os.PathLike[str] | Sequence[str], blank: str, silence: str) -> Vocabulary:
    if isinstance(tokens, str | os.PathLike):
        # Further tokens on a line are other names for its first.
        tokens = [line.split()[0] for line in read_text(Path(tokens)).split("\n") if line.strip()]
    labels = tuple(tokens)
    for keyword, label in ("blank_token", blank), ("sil_token", silence):
        if label not in labels:
            raise UsageError(f"{keyword} is {label!r}, which is not among the tokens")
    names = {silence: "<space>", blank: ""}
    return Vocabulary(labels, pieces_of([names.get(label, label) for label in labels]), labels.index(blank))


def _tensor(numbers: list[int], dtype: type) -> Any:
    return torch.from_numpy(np.array(numbers, dtype))  # torch.tensor reads a list far more slowly
