"""What a context asks of the language model. As a scorer it is an automaton like the hotwords'."""

from beamcli.core.layouts.language import Language
from beamcli.core.layouts.structs import Bytes, Float64s, Struct


class UnigramLookup(Struct):
    language: Language
    words: Bytes  # a NUL ends each
    unigrams: Float64s  # -inf for a word that the model lacks
