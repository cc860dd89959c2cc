"""What a report records so that its transcripts can be made again, and checked."""

import hashlib
import json

from beamcli.core.version import __version__
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.figures import Report, Scores
from beamcli.evaluation.report.advice import advice
from beamcli.formats.fingerprints import file_fingerprints, vocabulary_fingerprint
from beamcli.formats.settings_file import settings_paths, settings_to_dict

REPORT_VERSION = 1

_FORMULA = "score = acoustic + alpha * lm + beta * word_count + bias, in natural logs"
_TIE_RULE = "of equal scores, the hypothesis that the search made first"


def full_report(command: str, scores: Scores, recorded: Report, **sections: Report) -> Report:
    """The figures, a command's own sections, what reproduces them, and what they suggest."""
    figures = scores.report()
    figures["oracle"] |= recorded.get("oracle", {})
    references = hashlib.sha256(json.dumps(sorted(zip(scores.ids, scores.references, strict=True))).encode())
    report = {
        "command": command,
        "version": __version__,
        "report_version": REPORT_VERSION,
        **figures,
        **sections,
        **{name: value for name, value in recorded.items() if name != "oracle"},
        "fingerprints": recorded.get("fingerprints", {}) | {"references": references.hexdigest()},
    }
    return report | {"advice": list(advice(report))}


def record_of(decoder: Decoder, lister: Decoder) -> Report:
    """Every setting with its default filled in, so that a later release's defaults change nothing."""
    settings, for_lists = settings_to_dict(decoder.resolved), settings_to_dict(lister.resolved)
    power = decoder.resolved.length_penalty
    return {
        "settings": settings,
        "oracle": {"settings": {name: value for name, value in for_lists.items() if value != settings[name]}},
        "method": {
            "formula": _FORMULA,
            "length_normalisation": f"score / tokens ** {power:g}" if power else "none",
            "tie_rule": _TIE_RULE,
        },
        "fingerprints": fingerprints(decoder),
    }


def fingerprints(decoder: Decoder) -> dict[str, str]:
    """The SHA-256 of each file that shapes the search, and of the vocabulary as it was understood."""
    return {"vocab": vocabulary_fingerprint(decoder.vocabulary)} | file_fingerprints(
        settings_paths(decoder.resolved)
    )
