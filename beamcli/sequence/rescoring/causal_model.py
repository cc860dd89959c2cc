"""Log-probabilities of transcripts under a Hugging Face causal language model."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from beamcli.core.characters import is_punctuation, is_unspaced
from beamcli.core.errors import InputError, warn
from beamcli.models import pretrained

Case = Literal["mixed", "upper", "lower"]

_SENTENCE_START = re.compile(r"(?:^|[.!?]\s)[^\w<]*\w|(?<!\S)i(?=$|[\s'’,.!?])")


class CausalScorer:
    def __init__(self, name: pretrained.ModelName, device: str = "auto", as_is: bool = False):
        network = pretrained.load_model("AutoModelForCausalLM", name, device)
        # Imported only now, so that a missing torch is reported with the install command.
        from beamcli.sequence.rescoring.prefix_tree import SequenceScorer

        self._scorer = SequenceScorer(network)
        self._tokenizer = tokenizer = pretrained.load_tokenizer(name)
        self._case = (
            None if as_is else vocabulary_case(set(tokenizer.get_vocab()) - set(tokenizer.get_added_vocab()))
        )
        marks = [token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None]
        if not marks:
            raise InputError(f"{name} has no start or end token, so a text's first word cannot be scored")
        self._start, self._end = marks[0], marks[1:] or marks

    def score(self, lists: Sequence[Sequence[str]]) -> list[list[float]]:
        """The natural log-probability of each text of each list."""
        windows = [[list(self._windows(text)) for text in self.written(texts)] for texts in lists]
        if any(len(parts) > 1 for texts in windows for parts in texts):
            warn(
                f"some texts are longer than {self._scorer.context} tokens, the most that the model is "
                "given at once; all their tokens are scored, in windows that overlap by half"
            )
        scores = self._scorer.score(tokens for texts in windows for parts in texts for tokens, _ in parts)
        return [
            [float(sum(scores[tokens][seen:].sum() for tokens, seen in parts)) for parts in texts]
            for texts in windows
        ]

    def written(self, texts: Sequence[str]) -> list[str]:
        """One list's texts as the model is given them."""
        return list(texts) if self._case is None else recase(texts, self._case)

    def _windows(self, text: str) -> Iterator[tuple[tuple[int, ...], int]]:
        """The text's tokens in pieces that fit the model, each with the count already scored."""
        spelled = self._tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        tokens, size = (self._start, *spelled, *self._end), self._scorer.context
        yield tokens[: size + 1], 0
        for done in range(size, len(tokens) - 1, size - size // 2):
            yield tokens[done - size // 2 : done - size // 2 + size + 1], size // 2


def vocabulary_case(labels: set[str]) -> Case:
    """The case of the text that a tokenizer was trained on, judged by its tokens of several letters."""
    words = [letters for label in labels if len(letters := re.sub("<.*>|[^A-Za-z]", "", label)) > 1]
    words = words or [label for label in labels if label.isascii() and label.isalpha()]
    if words and all(map(str.isupper, words)):
        return "upper"
    return "lower" if words and all(map(str.islower, words)) else "mixed"


def recase(texts: Sequence[str], case: Case) -> list[str]:
    """Decided for a whole list, since its texts are compared with one another."""
    if case != "mixed":
        return [text.upper() if case == "upper" else text.lower() for text in texts]
    joined = re.sub(r"<\w+>", "", " ".join(texts))  # <unk> says nothing of the case
    if not (joined.isupper() or joined.islower()) or is_unspaced(joined):
        return list(texts)
    return list(map(_as_sentence, texts))


def _as_sentence(text: str) -> str:
    text = _SENTENCE_START.sub(lambda match: match[0].upper(), text.lower())
    return text if not text or (is_punctuation(text[-1]) and text[-1] not in "'’") else text + "."
