"""The decoder for any transducer, given its predictor and joint network."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from beamcli.core.defaults import HOTWORD_BONUS
from beamcli.core.errors import OnceWarner, UsageError
from beamcli.core.results import Result
from beamcli.core.settings import Settings, option_name
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.plans import Plan, plan_for
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import resolve_settings
from beamcli.scorers.assembly import Sources, TextScorer
from beamcli.transducer.beam import Beam, Topology
from beamcli.transducer.hypotheses import result_of
from beamcli.transducer.search import Joint, Predictor, Rows, search

BEAM_WIDTH = 8
# A transducer has a language model of its own, and would dodge a cost by leaving words out. So the n-gram
# model weighs little, each word is given back more than its usual cost, and leaving a constraint is cheap.
ALPHA, BETA_PER_ALPHA, MISMATCH_COST = 0.1, 8.0, 2.0
# A forced search with no match is repeated narrowly, charging these nats for each byte still to be spelled.
_HEURISTIC_WEIGHTS, _RETRY_WIDTH = (4.0, 1000.0), 4
_NOT_FOR_TRANSDUCERS = ("scale", "layout", "keep_duplicates", "show_path", "length_penalty", "split_pause")


class TransducerDecoder:
    """Turns an encoder's output into text.

    `predictor(tokens, states)` reads one more token for each row, and returns its outputs and new states. The
    first token is the blank, with None for the states. `joint(frames, outputs)` returns logits for each token
    of `vocab` and then, in a TDT model, for each of `durations`. Other keywords are those of `Decoder`.
    """

    def __init__(
        self,
        predictor: Predictor,
        joint: Joint,
        durations: Sequence[int] | None = None,
        max_symbols: int = 10,
        **options: Any,
    ):
        self.settings = _settings_of(options)
        self.vocabulary: Vocabulary = MatrixReader(self.settings).vocabulary
        lengths = () if durations is None else tuple(durations)
        if not all(isinstance(each, Integral) and each >= 0 for each in (*lengths, max_symbols - 1)):
            raise UsageError("expected whole numbers: durations from 0, and max_symbols from 1")
        self._topology = Topology(self.vocabulary.blank, lengths or (0,), max_symbols)
        self._model = predictor, joint, len(self.vocabulary.labels), len(lengths)
        sources = Sources.read(self.settings)
        # A transducer can add a word between any two, so the larger bonus of a short list would invent them.
        usual = sources.with_weights(self.settings).hotword_bonus or HOTWORD_BONUS
        self.settings = self.settings.filled({"hotword_bonus": min(usual, HOTWORD_BONUS)})
        self._scorer = TextScorer(self.vocabulary, self.settings, sources)
        self._warn_once = OnceWarner()
        self._biased(None, None)

    def decode(self, encoded: Rows, hotwords: Any = None, context: Any = None) -> Result:
        """`encoded` has a row for each frame. `hotwords` and `context` replace the decoder's own."""
        return self.decode_batch([encoded], [hotwords], [context])[0]

    def decode_batch(
        self,
        encoded: Sequence[Rows],
        hotwords: Sequence[Any] | None = None,
        context: Sequence[Any] | None = None,
    ) -> list[Result]:
        """Steps all the utterances together. `hotwords` and `context` have an entry, or None, for each."""
        biases = [[None] * len(encoded) if given is None else given for given in (hotwords, context)]
        if any(isinstance(given, str) or len(given) != len(encoded) for given in biases) or any(
            isinstance(listed, str) for listed in biases[0]
        ):
            raise UsageError(
                f"expected a list of hotwords, or a context, for each of {len(encoded)} utterances"
            )
        scorers = list(map(self._biased, *biases))
        plans = list(map(_plan_of, scorers))
        results = self._search(encoded, scorers, plans)
        for index, (frames, scorer, plan) in enumerate(zip(encoded, scorers, plans, strict=True)):
            for weight in _HEURISTIC_WEIGHTS:
                if not results[index].nbest:
                    has_grammar = len(scorer.scorer.grammar.automaton.final) > 0
                    wider = plan._replace(
                        width=_RETRY_WIDTH, reach=math.inf, heuristic_weight=weight * has_grammar
                    )
                    (results[index],) = self._search([frames], [scorer], [wider])
        return results

    def _search(self, encoded: Sequence[Rows], scorers: list[TextScorer], plans: list[Plan]) -> list[Result]:
        utterances = zip(encoded, plans, scorers, strict=True)
        beams = [Beam(len(frames), self._topology, plan, scorer) for frames, plan, scorer in utterances]
        search(beams, encoded, *self._model)
        return list(map(result_of, beams))

    def _biased(self, hotwords: Any, context: Any) -> TextScorer:
        scorer = self._scorer.biased(hotwords, context)
        if scorer.active and self.settings.decoder == "greedy":
            raise UsageError("--decoder greedy takes no language model, hotwords or constraint; leave it out")
        self._warn_once(scorer.warnings, stacklevel=3)
        return scorer


def _settings_of(options: dict[str, Any]) -> Settings:
    if options.get("decoder") == "beam":  # CTC's beam over paths has no counterpart
        options = options | {"decoder": "prefix"}
    settings = resolve_settings({"distinct": "normalised"} | options)
    for name in _NOT_FOR_TRANSDUCERS:
        if name in options and options[name] != getattr(Settings, name):
            raise UsageError(f"{option_name(name)} is not for a transducer; leave it out")
    if settings.vocab is None:
        raise UsageError("a transducer needs its vocabulary; give --vocab")
    if settings.decoder == "exhaustive":
        raise UsageError("a transducer has too many paths for --decoder exhaustive; use --no-prune")
    settings = settings.with_neural_weights(ALPHA, BETA_PER_ALPHA, MISMATCH_COST)
    return settings.filled({"beam_width": max(BEAM_WIDTH, 2 * settings.nbest)})


def _plan_of(scorer: TextScorer) -> Plan:
    plan = plan_for(scorer.given, scorer.widening._replace(lifts=True))  # its own predictor does
    threshold = max(plan.beam_threshold, plan.detour_threshold)
    # Scoring every token is slow, so a forced search does that only when it finds nothing without.
    reach = min(max(plan.reach, plan.detour_reach), max(plan.token_threshold, threshold))
    return plan._replace(reach=reach, beam_threshold=threshold)
