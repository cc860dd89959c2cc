"""What a report records so that its transcripts can be made again, and checked."""

from pathlib import Path

from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.figures import Figures
from beamcli.formats.fingerprints import file_fingerprints, vocabulary_fingerprint
from beamcli.formats.settings_file import settings_paths, settings_to_dict

_FORMULA = "score = acoustic + alpha * lm + beta * word_count + bias, in natural logs"
_TIE_RULE = "of equal scores, the hypothesis that the search made first"


def record_of(decoder: Decoder, lister: Decoder, manifest: Path | None) -> Figures:
    """Every setting with its default filled in, so that a later release's defaults change nothing."""
    settings, for_lists = settings_to_dict(decoder.resolved), settings_to_dict(lister.resolved)
    power = decoder.resolved.length_penalty
    others = {"manifest": manifest.resolve()} if manifest and manifest.is_file() else {}
    return {
        "settings": settings,
        **{name: str(path) for name, path in others.items()},
        "oracle": {"settings": {name: value for name, value in for_lists.items() if value != settings[name]}},
        "method": {
            "formula": _FORMULA,
            "length_normalisation": f"score / tokens ** {power:g}" if power else "none",
            "tie_rule": _TIE_RULE,
        },
        "fingerprints": {"vocab": vocabulary_fingerprint(decoder.vocabulary)}
        | file_fingerprints(settings_paths(decoder.resolved) | others),
        "warnings": list(decoder.warnings),
    }
