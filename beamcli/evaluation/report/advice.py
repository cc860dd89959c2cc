"""What a report's figures suggest changing, the surest gain first."""

from collections.abc import Iterator

from beamcli.core.wording import counted
from beamcli.evaluation.metrics.figures import Figures
from beamcli.evaluation.report.summary import unit_name

_PLAINLY = 0.01  # of the errors
_FEW = 20  # counts under this say little about a balance


def advice(report: Figures) -> Iterator[str]:
    metric, settings = report["metric"], report["settings"]
    mendable, absent = report["oracle"]["rerankable_errors"], report["oracle"]["absent_errors"]
    if not mendable + absent:
        return
    if report["coverage"]["failed"] or (report["coverage"]["missing"] and not report["coverage"]["subset"]):
        yield "Supply the missing or failed utterances first: each counts as wholly wrong."
        return
    if forms := _written_forms(report, mendable + absent):
        yield forms
    greedy = report.get("greedy", report)[metric]
    if settings and min(greedy, report[metric]) > 0.75:
        yield "Nearly everything is wrong. Check the vocabulary and the blank with `beamcli inspect`."
        return
    if report[metric] > greedy and settings["lm"] and "tuning" not in report:
        yield "Greedy decoding does better, so the weights do harm. Fit them with `beamcli tune`."
    if report[metric] > report.get("constraint", {}).get("free", report)[metric]:
        yield "Free decoding does better than the constraint. Extend it, or lower --mismatch-cost."
    search = report.get("search", {})
    if search.get("search_errors", 0) > 0.05 * search.get("model_errors", 0):
        remedy = (
            "Raise --beam-width, --beam-threshold or --token-threshold; `beamcli sweep` shows the cost."
            if settings["decoder"] == "prefix"
            else "Try --decoder prefix."
        )
        yield f"The search lost the right text in {counted(search['search_errors'], 'utterance')}. {remedy}"
    if settings and not settings["lm"]:
        yield "Add a language model with --lm; `beamcli lm train` makes one from plain text."
    elif mendable > 0.1 * (mendable + absent):
        remedy = "`beamcli tune`, or rerank with" if settings and "tuning" not in report else "reranking with"
        yield (
            f"{mendable / (mendable + absent):.0%} of the errors are misranked, not missed. "
            f"Try {remedy} a stronger model in `beamcli rescore`."
        )
    if settings.get("lm") and "tuning" not in report:
        yield from _balance(report)
    if report["oracle"]["depth"] > 1 and absent > mendable:
        # Stored transcripts do not say which options made them.
        untried = "--hotwords for rare words, " if settings and "hotwords" not in report else ""
        yield (
            f"{absent / (mendable + absent):.0%} of the errors are beyond reranking these lists. They need "
            f"{untried}a longer --nbest or better models."
        )


def _written_forms(report: Figures, errors: int) -> str | None:
    count = report["written_forms"]
    if count <= _PLAINLY * errors or report["metric"] != "wer":
        return None
    remedy = "--replace for your own spellings"
    if report["normalisation"]["normalise"] != "english":
        remedy = f"--normalise english, or {remedy}"
    places = counted(count, "place")
    return f"The two sides write numbers or abbreviations differently, in {places}. Give {remedy}."


def _balance(report: Figures) -> Iterator[str]:
    prefix = "" if report["metric"] == "wer" else "character_"
    deleted, inserted = report[prefix + "deletions"], report[prefix + "insertions"]
    if max(deleted, inserted) >= max(_FEW, 2 * min(deleted, inserted)):
        counts = f"{counted(deleted, unit_name(report))} deleted against {inserted:,} inserted"
        yield f"{counts}: try a {'higher' if deleted > inserted else 'lower'} --beta."
