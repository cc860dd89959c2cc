"""Error rates of transcripts, or of a decoder on a test set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from beamcli.core.parallel import usable_cores
from beamcli.core.settings import Settings
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.decoding import Progress, decode_into, list_decoder, load_matrices, no_progress
from beamcli.evaluation.metrics.hotwords import phrases_of
from beamcli.evaluation.metrics.options import Scoring, checked_scoring
from beamcli.evaluation.metrics.scores import Outputs, Scores
from beamcli.evaluation.report.provenance import record_of
from beamcli.evaluation.report.report import Report
from beamcli.evaluation.sets import Texts, pair_inputs, pair_transcripts, read_baseline
from beamcli.formats.output.atomic import PathLike


def evaluate(
    refs: Texts,
    hyps: Texts | Sequence[Path],
    *,
    baseline: Texts | None = None,
    nbest: int | None = None,
    hotwords: Any = None,
    **scoring: Unpack[Scoring],
) -> Report:
    """Scores transcripts. Each side is a list, a dict by id or a file, and a hypothesis is a str or a Result.

    `nbest` cuts the lists that the oracle chooses from. `hotwords` are phrases whose recognition is measured.
    """
    Settings(nbest=1 if nbest is None else nbest)  # checks its range
    truth, rows, other = pair_transcripts(refs, hyps, baseline, checked_scoring(scoring))
    outputs = Outputs(rows, baseline=other, phrases=None if hotwords is None else phrases_of(hotwords))
    return Report("eval", Scores(truth, outputs, nbest))


def evaluate_decoder(
    decoder: Decoder,
    matrices: Any,
    refs: Texts,
    *,
    baseline: Texts | None = None,
    lister: Decoder | None = None,
    manifest: PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = no_progress,
    **scoring: Unpack[Scoring],
) -> Report:
    """Decodes and scores. The report adds greedy decoding, and tells the search's errors from the models'.

    `matrices` are a list, a dict by id or a Job. `lister` makes the oracle's lists; by default they are the
    decoder's own if it has any, or else ten long.
    """
    truth, inputs = pair_inputs(decoder, matrices, refs, checked_scoring(scoring), manifest)
    outputs = Outputs(baseline=read_baseline(baseline, inputs.ids, truth.scoring))
    lister = lister or list_decoder(decoder)
    loaded = load_matrices(inputs, truth, outputs, progress, "Decoding")
    decode_into(outputs, loaded, decoder, lister, jobs or usable_cores(), truth)
    return Report(
        "eval", Scores(truth, outputs, lister.settings.nbest), record_of(decoder, lister, inputs.manifest)
    )
