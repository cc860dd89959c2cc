"""pyctcdecode's interface. docs/migrating.md says what each argument means here."""

from beamcli.adapters.pyctcdecode.alphabet import Alphabet
from beamcli.adapters.pyctcdecode.beams import LMBeam, OutputBeam
from beamcli.adapters.pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from beamcli.adapters.pyctcdecode.language_model import HotwordScorer, LanguageModel

__all__ = [
    "Alphabet",
    "BeamSearchDecoderCTC",
    "HotwordScorer",
    "LMBeam",
    "LanguageModel",
    "OutputBeam",
    "build_ctcdecoder",
]
