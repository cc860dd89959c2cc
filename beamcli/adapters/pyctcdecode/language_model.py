"""pyctcdecode's descriptions of a language model and of hotwords, as Decoder's keywords."""

import json
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from beamcli.core.defaults import UNK_WEIGHT
from beamcli.core.errors import InputError
from beamcli.formats.vocabulary.json_files import read_object
from beamcli.formats.vocabulary.processors import saved_lm_settings
from beamcli.lm.ngram import load_ngram

ALPHA, BETA, UNK_SCORE_OFFSET, HOTWORD_WEIGHT = 0.5, 1.5, -10.0, 10.0
WEIGHTS = "alpha", "beta", "unk_score_offset", "score_boundary"


class LanguageModel:
    """`kenlm_model` is a path or a kenlm.Model. The weights may be set at any time."""

    def __init__(
        self,
        kenlm_model: Any,
        unigrams: Collection[str] | None = None,
        alpha: float = ALPHA,
        beta: float = BETA,
        unk_score_offset: float = UNK_SCORE_OFFSET,
        score_boundary: bool = True,
    ) -> None:
        self.path = Path(os.fsdecode(getattr(kenlm_model, "path", kenlm_model))).absolute()
        self.unigrams = None if unigrams is None else tuple(unigrams) or None
        self.alpha, self.beta = alpha, beta
        self.unk_score_offset, self.score_boundary = unk_score_offset, score_boundary

    def reset_params(self, **params: Any) -> None:
        vars(self).update({name: params[name] for name in WEIGHTS if params.get(name) is not None})

    def weights(self) -> dict[str, Any]:
        # An unknown word costs by its spelling here, so one default is made to stand for the other.
        unk_weight = max(0.0, UNK_WEIGHT * self.unk_score_offset / UNK_SCORE_OFFSET)
        return {
            "alpha": self.alpha,
            "beta": self.beta,
            "unk_weight": unk_weight,
            "score_boundary": self.score_boundary,
        }

    def save_to_dir(self, filepath: str | os.PathLike[str], unigram_encoding: str | None = None) -> None:
        folder = Path(filepath)
        known = set(self.unigrams or load_ngram(self.path).words()[1:])  # without <unk>
        listed = "".join(word + "\n" for word in sorted(known))
        (folder / "unigrams.txt").write_text(listed, unigram_encoding or "utf-8", "replace")
        (folder / "attrs.json").write_text(json.dumps({name: getattr(self, name) for name in WEIGHTS}))
        shutil.copyfile(self.path, folder / self.path.name)

    @classmethod
    def load_from_dir(
        cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> "LanguageModel":
        found = saved_lm_settings(Path(filepath))
        if not found:
            raise InputError(f"{filepath} is not a folder")
        listed = "unigrams" in found and Path(found["unigrams"]).read_text(
            unigram_encoding or "utf-8", "replace"
        )
        model = cls(found["lm"], listed.split() if listed else None)
        model.reset_params(**read_object(Path(filepath, "attrs.json")))
        return model


class HotwordScorer(dict[str, float]):
    @classmethod
    def build_scorer(
        cls, hotwords: Iterable[str] | None = None, weight: float = HOTWORD_WEIGHT
    ) -> "HotwordScorer":
        """As in pyctcdecode, each word of a phrase earns the weight on its own."""
        phrases = [hotwords] if isinstance(hotwords, str) else () if hotwords is None else hotwords
        return cls({word: weight for phrase in phrases for word in phrase.split()})
