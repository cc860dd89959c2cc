"""Several n-gram models as one, whose probability is the weighted sum of theirs, word by word."""

import math
import os
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from beamcli.core.characters import Alphabet, compose, fold, lower
from beamcli.core.errors import UsageError
from beamcli.core.layouts.language import MAX_MODELS, MixtureTables
from beamcli.core.layouts.ngram import IMPOSSIBLE
from beamcli.lm.ngram import NgramModel, Unigrams, load_ngram
from beamcli.lm.pieces import END, joined
from beamcli.lm.word_index import index_of_model
from beamcli.runtime.cache import Arrays, cached_arrays

_LN_10 = math.log(10)
_MARKS = ("<unk>", "<s>", "</s>")


class Mixture:
    """Answers as an NgramModel does. A model scores a word that it lacks as its <unk>."""

    begin_id, end_id = 1, 2

    def __init__(
        self, models: Sequence[NgramModel], shares: Sequence[float], keeps_case: bool = True
    ) -> None:
        self._keeps_case = keeps_case
        self.models, self.shares = models, np.divide(shares, sum(shares))
        self.name = " + ".join(
            f"{share:.3g} x {model.name}" for share, model in zip(self.shares, models, strict=True)
        )
        self.summary = "; ".join(model.summary for model in models)
        self.place = [keeps_case, *(model.place for model in models)]
        self.stamp = [model.stamp for model in models]
        self._joint = cached_arrays("mixture", self.place, self.stamp, self._join_words)
        self._word_ids = self._joint["word_ids"].reshape(-1, len(models))
        self.tables = MixtureTables(
            tables=np.array([model.tables.address for model in models], np.int64),
            log_weights=np.log(self.shares),
            word_ids=self._joint["word_ids"],
        )
        for model in models:
            self.tables.add_checks(*model.tables.checks)

    def suited_to(self, pieces: str) -> "Mixture":
        """A vocabulary in one case finds a cased model's word by its likeliest form."""
        if index_of_model(self).facts.case != "mixed" or Alphabet(pieces).case == "mixed":
            return self
        return Mixture(self.models, self.shares.tolist(), keeps_case=False)

    def words(self) -> list[str]:
        return str(self._joint["words"].data, "utf-8", "surrogateescape").split(END)[:-1]

    def unigram_log10(self) -> np.ndarray:
        """At equal shares, since it only guides the search and other weights should need no other index."""
        columns = [
            np.where(ids, model.unigram_log10(ids), IMPOSSIBLE)
            for model, ids in zip(self.models, self._word_ids.T, strict=True)
        ]
        return _interpolated(columns, np.full(len(columns), 1 / len(columns)))

    def score_ids(self, ids: ArrayLike) -> np.ndarray:
        ids = np.asarray(ids, np.int64)
        signs = ids >> 63  # all ones where a sentence starts afresh
        columns = [
            model.score_ids(own[ids ^ signs] ^ signs)
            for model, own in zip(self.models, self._word_ids.T, strict=True)
        ]
        return _interpolated(columns, self.shares)

    def _join_words(self) -> Arrays:
        """Every model's words in one case. Beside a cased model, a caseless one's count in three."""
        facts = [index_of_model(model).facts for model in self.models]
        alphabet = Alphabet(joined(facts[0].sample))
        is_cased = self._keeps_case and any(each.case == "mixed" for each in facts)
        separator = next((each.separator for each in facts if each.are_characters and each.separator), "")
        joint: dict[str, None] = {}
        finders = []
        for model, each in zip(self.models, facts, strict=True):
            words = list(model.words())
            words[0] = words[model.begin_id] = words[model.end_id] = ""
            if separator and each.separator:
                words[each.separator_id] = separator
            # The likeliest comes last, so that it wins if two words become one.
            order = np.argsort(model.unigram_log10(), kind="stable").tolist()
            listed = compose(joined(words[id_] for id_ in order))
            key = str if is_cased and each.case == "mixed" else partial(fold, turkic=alphabet.turkic)
            finders.append((key, dict(zip(key(listed).split(END), order, strict=False))))
            in_one_case = alphabet.recase(listed) if self._keeps_case else lower(listed, alphabet.turkic)
            forms = [listed if is_cased else in_one_case]
            if is_cased and each.case != "mixed":
                forms = [recase(lower(listed, alphabet.turkic)) for recase in (str, str.title, str.upper)]
            joint |= dict.fromkeys(filter(None, "".join(forms).split(END)))
        table = [
            [0, model.begin_id, model.end_id, *(ids.get(word, 0) for word in key(END.join(joint)).split(END))]
            for model, (key, ids) in zip(self.models, finders, strict=True)
        ]
        spelled = joined([*_MARKS, *joint]).encode(errors="surrogateescape")
        return {"words": np.frombuffer(spelled, np.uint8), "word_ids": np.array(table, np.int32).T.ravel()}


def load_models(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    weights: Sequence[float] | None = None,
    unigrams: Unigrams | None = None,
) -> NgramModel | Mixture:
    """One model, or the mixture of several. A model with no weight is left out."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not 0 < len(paths) <= MAX_MODELS:
        raise UsageError(f"--lm names {len(paths)} models; expected 1 to {MAX_MODELS}")
    weights = [1.0] * len(paths) if weights is None else weights
    if len(weights) != len(paths) or not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
        raise UsageError(
            f"--lm-weights is {', '.join(map(str, weights))}; expected {len(paths)} shares, "
            "one for each model, none negative and not all zero"
        )
    models = [load_ngram(path, unigrams) for path, weight in zip(paths, weights, strict=True) if weight]
    return Mixture(models, list(filter(None, weights))) if len(models) > 1 else models[0]


def _interpolated(log10_columns: Sequence[np.ndarray], shares: np.ndarray) -> np.ndarray:
    return (
        np.logaddexp.reduce(np.array(log10_columns, np.float64) * _LN_10 + np.log(shares)[:, None]) / _LN_10
    )
