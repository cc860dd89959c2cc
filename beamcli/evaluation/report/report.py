"""What `evaluate`, `tune` and `sweep` found, for a program to read or to save."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TextIO

from beamcli.core.errors import warn
from beamcli.core.version import __version__
from beamcli.core.wording import counted, first_few
from beamcli.evaluation.metrics.figures import Figures, figures_of, utterance_rows
from beamcli.evaluation.metrics.scores import Scores
from beamcli.evaluation.report.advice import advice
from beamcli.formats.output.atomic import PathLike, atomic_output

REPORT_VERSION = 1


class Report:
    """Rates are fractions. `figures` holds every figure under its key in the JSON form."""

    def __init__(self, command: str, scores: Scores, recorded: Figures | None = None, **sections: Figures):
        self.scores = scores
        figures, recorded = figures_of(scores), recorded or {"settings": {}}
        references = json.dumps(sorted(zip(scores.ids, scores.aligned.references, strict=True)))
        doubts = [*_gaps(figures), *_split_letters(scores)]
        self.figures: Figures = {
            "command": command,
            "version": __version__,
            "report_version": REPORT_VERSION,
            **figures,
            **sections,
            **recorded,
            "oracle": figures["oracle"] | recorded.get("oracle", {}),
            "fingerprints": recorded.get("fingerprints", {})
            | {"references": hashlib.sha256(references.encode()).hexdigest()},
            "warnings": [*recorded.get("warnings", ()), *doubts],
        }
        self.figures["advice"] = list(advice(self.figures))
        self.wer: float = figures["wer"]
        self.cer: float = figures["cer"]
        self.ser: float = figures["ser"]
        self.oracle_wer: float = figures["oracle_wer"]
        self.by_group: list[Figures] = figures.get("by_group", [])
        for message in doubts:
            warn(message, stacklevel=3)

    @cached_property
    def by_utterance(self) -> list[Figures]:
        return list(utterance_rows(self.scores))

    def save(self, path: PathLike) -> None:
        """One HTML page that needs no network, or JSON if the name ends in .json."""
        with atomic_output(path) as stream:
            (self.write_json if Path(path).suffix.lower() == ".json" else self.write_page)(stream)

    def write_json(self, stream: TextIO) -> None:
        # A line for each utterance is easier to search than a line for each of its figures.
        rows = ",\n    ".join(map(json.dumps, utterance_rows(self.scores)))
        figures = json.dumps(self.figures, indent=2, allow_nan=False).removesuffix("\n}")
        stream.write(f'{figures},\n  "by_utterance": [\n    {rows}\n  ]\n}}\n')

    def write_page(self, stream: TextIO) -> None:
        from beamcli.evaluation.report.page import write_page

        write_page(stream, self.figures, self.scores)

    def __repr__(self) -> str:
        return f"Report(wer={self.wer:.4f}, cer={self.cer:.4f}, oracle_wer={self.oracle_wer:.4f})"


def _gaps(figures: Figures) -> Iterator[str]:
    """Names the utterances that were not scored as usual."""
    coverage, baseline = figures["coverage"], figures.get("baseline", {})
    missing = "left out" if coverage["subset"] else "counted as deleted"
    gaps = [
        (list(coverage["failed"]), "utterance", "no decoding, counted as deleted"),
        (coverage["missing"], "reference", f"no utterance, {missing}"),
        (coverage["extra"], "utterance", "no reference, left out"),
        (baseline.get("missing"), "reference", "no transcript in the baseline, left out of the comparison"),
        (baseline.get("extra"), "baseline transcript", "nothing to compare with, left out"),
    ]
    for names, noun, outcome in gaps:
        if names:
            yield f"{counted(len(names), noun)} had {outcome}: {first_few(names)}"


def _split_letters(scores: Scores) -> Iterator[str]:
    """Without a name for the space, `t h e` may as well be three spelled letters."""
    aligned = scores.aligned
    if aligned.rate < 0.5 or scores.rules.spaces == "ignored":
        return
    said, heard = (
        {len(word) for text in side for word in text.split()}
        for side in (aligned.references, aligned.outputs)
    )
    if said == {1} and max(heard, default=1) > 1 and any(" " in text for text in aligned.references):
        yield "the references are split into characters; to compare only those, set --spaces to ignore"
