"""N-best lists as JSON Lines. The JSON is strict: the log of zero is null."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis, Result, Segment, Token, Word

_SCORES = ("score", "acoustic", "lm", "bias", "normalised_score", "log_p_blank", "log_p_nonblank", "rescore")
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
# Legal inside a JSON string, but some readers end a line at them and some terminals obey them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def json_line(record: dict[str, Any]) -> str:
    """One line of strict JSON, with its newline."""
    line = _encode(record)
    return (line if line.isascii() else line.translate(_ESCAPES)) + "\n"


def result_pieces(id: str, result: Result) -> Iterator[str]:
    """A result's line, a segment at a time, since that of a long recording can be larger than memory."""
    if not result.segments:
        yield json_line({"id": id, **result_record(result)})
        return
    yield json_line({"id": id, "text": result.text}).removesuffix("}\n") + ', "segments": ['
    for index, segment in enumerate(result.segments):
        yield ", " * bool(index) + json_line(segment_record(segment)).removesuffix("\n")
    yield "]}\n"


def result_record(result: Result) -> dict[str, Any]:
    return {"text": result.text, "nbest": list(map(hypothesis_record, result.nbest))}


def segment_record(segment: Segment) -> dict[str, Any]:
    return {"start": round(segment.start, 6), "end": round(segment.end, 6), **result_record(segment)}


def hypothesis_record(hypothesis: Hypothesis) -> dict[str, Any]:
    record: dict[str, Any] = {
        name: value for name, value in zip(Hypothesis._fields, hypothesis, strict=True) if value is not None
    }
    for name in _SCORES:
        if not math.isfinite(record.get(name, 0)):
            record[name] = None
    if hypothesis.words is not None:
        record["words"] = list(map(word_record, hypothesis.words))
    return record


def word_record(word: Word) -> dict[str, Any]:
    tokens = [{"token": token.token, "label": token.label, **_timing(token)} for token in word.tokens]
    return {"word": word.word, **_timing(word), "tokens": tokens}


def _timing(item: Word | Token) -> dict[str, float]:
    return {"start": round(item.start, 6), "end": round(item.end, 6), "confidence": round(item.confidence, 6)}


def read_nbest(path: str | Path) -> Iterator[tuple[str, Result]]:
    """The lists in a file, or in standard input for `-`. Fields of later releases are passed over."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if text := line.decode("utf-8-sig").strip():
                        yield _result(json.loads(text))
                except _MALFORMED as error:
                    found = f"no {error}" if isinstance(error, KeyError) else str(error)
                    raise InputError(
                        f"{path}, line {number}: {found}; expected a JSON object with an id and nbest,"
                        " as `decode --format jsonl` writes"
                    ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _result(record: dict[str, Any]) -> tuple[str, Result]:
    segments = record.get("segments")
    result = Result.of_segments(map(_segment, segments)) if segments else _listed(record)
    return str(record["id"]), result


def _listed(record: dict[str, Any]) -> Result:
    return Result.of(tuple(map(_hypothesis, record.get("nbest", [record]))))


def _segment(record: dict[str, Any]) -> Segment:
    start, end, listed = record["start"], record["end"], _listed(record)
    if not ({type(start), type(end)} <= {int, float} and -math.inf < start <= end < math.inf):
        raise ValueError(f"a segment's times are {start!r} and {end!r}")
    return Segment(start, end, listed.text, listed.nbest)


def _hypothesis(record: dict[str, Any]) -> Hypothesis:
    if not isinstance(record["text"], str):
        raise ValueError(f"the text is {record['text']!r}")
    values: dict[str, Any] = {"tokens": (), "score": 0.0}
    for name, value in record.items():
        if name in _SCORES:
            values[name] = -math.inf if value is None else float(value)
            if not values[name] < math.inf:
                raise ValueError(f"{name} is {value}")
        elif value is None:
            continue
        elif name == "words":
            values[name] = tuple(map(_word, value))
        elif name in ("tokens", "path"):
            values[name] = tuple(map(int, value))
        elif name == "word_count":
            values[name] = int(value)
        elif name in Hypothesis._fields:
            values[name] = tuple(value) if isinstance(value, list) else value
    values.setdefault("acoustic", values["score"])
    return Hypothesis(**values)


def _word(record: dict[str, Any]) -> Word:
    tokens = tuple(Token(*(token[name] for name in Token._fields)) for token in record.get("tokens", ()))
    return Word(record["word"], record["start"], record["end"], record["confidence"], tokens)
