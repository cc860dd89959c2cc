"""What a context's words earn in finished texts."""

from beamcli.core.errors import UsageError
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END
from beamcli.scorers.assembly import Sources, TextScorer
from beamcli.scorers.language import LanguageSource


class ContextRewards:
    """The settings have the context, and any model over words that knows which of its words are rare."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._sources = settings, Sources.read(settings)
        language = self._sources[LanguageSource]
        # The model's own letters count as spellable: a few texts need not use half of them.
        self._known = language.model.index.facts.sample if isinstance(language, LanguageSource) else ()

    def __call__(self, texts: list[str]) -> list[float]:
        characters = tuple(sorted(set("".join([" ", *texts, *self._known])) - {END}))
        pieces = tuple(character.encode(errors="surrogateescape") for character in characters)
        scorer = TextScorer(Vocabulary(characters, pieces, -1), self._settings, self._sources)
        if scorer.lm_text and scorer.lm_text.unit == "token":
            raise UsageError(f"{self._settings.lm} is a model over tokens, which cannot score plain text")
        tokens = {character: token for token, character in enumerate(characters)}
        spelled = [[tokens[character] for character in text if character != END] for text in texts]
        # A language model has its own part in the bias, which is taken out.
        given, without = (each.score_tokens(spelled)["bias"] for each in (scorer, scorer.biased(context="")))
        return (given - without).tolist()
