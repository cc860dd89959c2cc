"""What a report records so that its transcripts can be made again, and checked."""

from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.metrics.figures import Figures
from beamcli.formats.fingerprints import file_fingerprints, vocabulary_fingerprint
from beamcli.formats.settings_file import settings_paths, settings_to_dict

_FORMULA = "score = acoustic + alpha * lm + beta * word_count + bias, in natural logs"
_TIE_RULE = "of equal scores, the hypothesis that the search made first"


def record_of(decoder: Decoder, lister: Decoder) -> Figures:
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
        "fingerprints": {"vocab": vocabulary_fingerprint(decoder.vocabulary)}
        | file_fingerprints(settings_paths(decoder.resolved)),
        "warnings": list(decoder.warnings),
    }
