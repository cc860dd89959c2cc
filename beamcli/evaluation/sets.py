"""Posteriors with their references, read as they are needed or held to be decoded many times."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from beamcli.core.errors import InputError
from beamcli.ctc.decoder import Decoder
from beamcli.evaluation.decoding import decode_all, decode_into, load_matrices
from beamcli.evaluation.metrics.figures import Choices, Outputs, Scores
from beamcli.evaluation.metrics.rates import ErrorCounter, Metric
from beamcli.jobs.job import Job, Utterance

Watch = Callable[[Iterable[Any], str, int], Iterable[Any]]  # shows the progress of so many items


class EvaluationSet(NamedTuple):
    job: Job
    references: dict[str, str]
    choices: Choices
    by_order: bool  # whether the references were bare lines
    only_referenced: bool  # whether the references chose the inputs, so that others are no oversight

    @property
    def size(self) -> int:
        return min(len(self.job), len(self.references)) if self.only_referenced else len(self.job)

    def utterances(self) -> Iterator[Utterance]:
        return (
            each for each in self.job.utterances() if not self.only_referenced or each.id in self.references
        )


class LoadedSet:
    """The matrices that decode and have a reference. Every setting is scored by the same rules."""

    def __init__(self, source: EvaluationSet, watch: Watch):
        job, references, choices, by_order, _ = source
        self.threads, self.watch = job.threads, watch
        self._references, self._choices, self._by_order = references, choices, by_order
        self._gaps = Outputs()
        loaded = list(
            load_matrices(watch(source.utterances(), "Reading", source.size), references, self._gaps)
        )
        results = decode_all(job.decoder, loaded, job.threads, self._gaps.failed)
        if not results:
            raise InputError(f"no utterance could be decoded: {next(iter(self._gaps.failed.values()))}")
        self.loaded = [entry for entry in loaded if entry[0] in results]
        self.matrices = [matrix for _, matrix in self.loaded]
        self._written = [references[key] for key in results]
        lost = self._gaps.failed if choices.subset else references.keys() - results.keys()
        self._lost = [references[key] for key in lost]
        self.rules = choices.normalisation(self._written, [result.text for result in results.values()])
        self.metric = choices.metric or self.rules.metric

    def counter(self, metric: Metric) -> ErrorCounter:
        lost = sum(self.rules.length(text, metric) for text in self._lost)
        return ErrorCounter(self._written, self.rules, metric, lost)

    def score(self, decoder: Decoder, lister: Decoder, check: bool) -> Scores:
        """As `eval` would. `check` also looks for search errors, which takes longer."""
        outputs = Outputs(failed=self._gaps.failed, unreferenced=self._gaps.unreferenced)
        checked = (self._references, self._choices) if check else None
        decode_into(outputs, self.loaded, decoder, lister, self.threads, checked)
        return Scores(
            self._references, outputs, self._choices, lister.settings.nbest, None, self._by_order, self.rules
        )
