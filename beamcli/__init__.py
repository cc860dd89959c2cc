"""Fast CTC and autoregressive beam search with n-gram fusion, N-best lists and error rates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from beamcli.core.version import __version__

if TYPE_CHECKING:
    from beamcli.core.errors import BeamError, InputError, UsageError
    from beamcli.core.results import Hypothesis, Partial, Result, Segment, Token, Word
    from beamcli.ctc.decoder import Decoder
    from beamcli.evaluation.evaluating import evaluate, evaluate_decoder
    from beamcli.evaluation.report.report import Report
    from beamcli.evaluation.rescore_files import rescore_files
    from beamcli.evaluation.tuning.sweeping import sweep
    from beamcli.evaluation.tuning.weights import tune
    from beamcli.jobs.alignment import align_files
    from beamcli.jobs.generation import generate_files
    from beamcli.jobs.inspection import inspect
    from beamcli.jobs.job import decode_files
    from beamcli.jobs.streaming import stream_file
    from beamcli.lm.custom import WordModel
    from beamcli.lm.perplexity import score_lm
    from beamcli.lm.training import train_lm
    from beamcli.models.acoustic import AcousticModel
    from beamcli.sequence.generator import Generator
    from beamcli.sequence.rescoring.rescorer import Rescorer
    from beamcli.transcription.files import transcribe_files
    from beamcli.transcription.posteriors import save_posteriors
    from beamcli.transcription.transcriber import Recording, Transcriber
    from beamcli.transducer.decoder import TransducerDecoder

__all__ = [
    "AcousticModel",
    "BeamError",
    "Decoder",
    "Generator",
    "Hypothesis",
    "InputError",
    "Partial",
    "Recording",
    "Report",
    "Rescorer",
    "Result",
    "Segment",
    "Token",
    "Transcriber",
    "TransducerDecoder",
    "UsageError",
    "Word",
    "WordModel",
    "__version__",
    "align_files",
    "decode_files",
    "evaluate",
    "evaluate_decoder",
    "generate_files",
    "inspect",
    "rescore_files",
    "save_posteriors",
    "score_lm",
    "stream_file",
    "sweep",
    "train_lm",
    "transcribe_files",
    "tune",
]

# Imported on first use, so that the command line can start before NumPy does.
_HOMES = {
    "core.errors": ("BeamError", "InputError", "UsageError"),
    "core.results": ("Hypothesis", "Partial", "Result", "Segment", "Token", "Word"),
    "ctc.decoder": ("Decoder",),
    "evaluation.evaluating": ("evaluate", "evaluate_decoder"),
    "evaluation.report.report": ("Report",),
    "evaluation.tuning.sweeping": ("sweep",),
    "evaluation.tuning.weights": ("tune",),
    "evaluation.rescore_files": ("rescore_files",),
    "jobs.alignment": ("align_files",),
    "jobs.generation": ("generate_files",),
    "jobs.inspection": ("inspect",),
    "jobs.job": ("decode_files",),
    "jobs.streaming": ("stream_file",),
    "lm.custom": ("WordModel",),
    "lm.perplexity": ("score_lm",),
    "lm.training": ("train_lm",),
    "models.acoustic": ("AcousticModel",),
    "sequence.generator": ("Generator",),
    "sequence.rescoring.rescorer": ("Rescorer",),
    "transcription.files": ("transcribe_files",),
    "transcription.posteriors": ("save_posteriors",),
    "transcription.transcriber": ("Recording", "Transcriber"),
    "transducer.decoder": ("TransducerDecoder",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"beamcli.{module}"), name)
    raise AttributeError(f"module 'beamcli' has no attribute {name!r}")
