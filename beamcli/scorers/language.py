"""The language model as a scorer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from beamcli.core.defaults import ALPHA, BETA, UNK_WEIGHT
from beamcli.core.errors import UsageError
from beamcli.core.layouts.language import Language
from beamcli.core.settings import Settings
from beamcli.lm.language import LanguageModel
from beamcli.lm.mixture import Mixture
from beamcli.lm.text import LmText
from beamcli.scorers.contract import Source, Widening

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer


class LanguageSource(Source):
    options = ("lm", "lm_weights", "lm_engine", "lm_unit", "unigrams", "score_boundary")

    def __init__(self, model: LanguageModel) -> None:
        super().__init__()
        self.model = model

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        return None if settings.lm is None else cls(LanguageModel(settings))

    def defaults(self, settings: Settings) -> dict[str, Any]:
        return {"alpha": self.model.default_alpha, "beta": BETA, "unk_weight": UNK_WEIGHT}

    def widening(self, settings: Settings) -> Widening:
        return Widening(lifts=isinstance(self.model.ngram, Mixture) or (settings.alpha or 0) > ALPHA)

    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        scorers.model = self._memo.get("model", scorers.pieces, lambda: self.model.suited_to(scorers.pieces))
        scorers.lm_text, language = self._memo.get(
            "fitted", (scorers.vocabulary, scorers.pieces), lambda: self._fit(scorers)
        )
        scorers.scorer.language = language
        if len(language.may_cut):
            scorers.scorer.branch_limit = 2
        return ()

    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        text = scorers.lm_text
        assert text is not None
        cuts = ", with boundaries searched through its words" if len(scorers.scorer.language.may_cut) else ""
        return {
            "language model": f"{self.model.name} ({self.model.summary})",
            "LM unit": text.unit + cuts,
            "LM case": text.facts.case,
            "LM punctuation": " ".join(sorted({*text.facts.word_marks, *text.facts.lone_marks})) or "none",
            "LM coverage": f"the vocabulary can spell {text.coverage():.0%} of its entries",
        }

    def _fit(self, scorers: "TextScorer") -> tuple[LmText, Language]:
        model, vocabulary = scorers.model, scorers.vocabulary
        assert model is not None
        text = LmText(model.index.facts, scorers.settings.lm_unit, vocabulary)
        if not (scorers.lexicon and scorers.lexicon.headwords):
            text.check_coverage(model.name)
            return text, model.fit(text, scorers.pieces, vocabulary)
        if text.unit == "token":
            raise UsageError("a lexicon with spellings needs a language model over words or characters")
        return text, model.fit(text, scorers.pieces, vocabulary).replace(may_cut=np.empty(0, np.uint8))
