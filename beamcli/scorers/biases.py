"""The hotwords and context of one call or utterance, which replace those of the settings."""

from typing import Any, NamedTuple, Self

from beamcli.formats.phrases import Phrase, read_phrases
from beamcli.scorers.context import read_context


class Biases(NamedTuple):
    """None keeps what applied before."""

    hotwords: tuple[Phrase, ...] | None = None
    context: str | None = None

    def updated(self, hotwords: Any, context: Any) -> Self:
        """Lists and files are read now, since their owner may change them before they are used."""
        return self._replace(
            hotwords=self.hotwords if hotwords is None else tuple(read_phrases(hotwords)),
            context=self.context if context is None else read_context(context),
        )

    def as_settings(self) -> dict[str, Any]:
        """The changes for a `replace`."""
        changes: dict[str, Any] = {} if self.hotwords is None else {"hotwords": self.hotwords, "hotword": ()}
        return changes if self.context is None else changes | {"context": self.context}
