"""From settings and scorers to the breadth of a search, and how to widen one that came back short."""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beamcli.core import defaults
from beamcli.core.errors import InputError
from beamcli.core.settings import Settings
from beamcli.scorers.contract import Widening

MAX_EXHAUSTIVE_SEQUENCES = 500_000
# Recombining is exact only after a frame with one token. Flat input has none, and must not wait forever.
LONGEST_UNMERGED_RUN = 16
# Ranking by a length-normalised score chooses among at least this many of the best by the plain one.
_LENGTH_PENALTY_POOL = 32
_EXTRA_NATS = (4, 10, 24, 60, math.inf)
_MOST_FORCED_CANDIDATES = 1 << 20  # in a frame
_MOST_FORCED_WORK = 1 << 28  # in all frames
_NARROWEST_FORCED = 16
_FIRST_FORCED_TOKENS = 64
_LM_ALLOWANCE = 1.0  # what the language model may add to a hotword's side
_UNLIMITED = sys.maxsize // 4


class Plan(NamedTuple):
    """How widely to search, and what to bring back."""

    width: int = _UNLIMITED
    token_threshold: float = math.inf
    reach: float = math.inf  # as the token threshold, for tokens that help a hotword or constraint
    lift: float = 0.0  # the most that one token's bonus is expected to add
    beam_threshold: float = math.inf
    # Where they are wider, these replace the reach and the beam threshold while the leader nears a cost.
    detour_reach: float = 0.0
    detour_threshold: float = 0.0
    max_tokens: int = _UNLIMITED
    recombine: int = 0  # the most frames between recombinations; 0 for none at all
    # A look-ahead, as A* has: the nats that pruning charges for each byte that a grammar still calls for
    heuristic_weight: float = 0.0
    nbest: int = 1
    margins: bool = False

    def describe(self) -> dict[str, str]:
        limits = {
            "beam_width": self.width,
            "token_threshold": self.token_threshold,
            "token_threshold_for_scorers": self.reach,
            "beam_threshold": self.beam_threshold,
            "max_tokens": self.max_tokens,
        }
        if self.reach == self.token_threshold:
            del limits["token_threshold_for_scorers"]
        if self.detour_reach > self.reach:
            limits["token_threshold_near_a_cost"] = self.detour_reach
        if self.detour_threshold > self.beam_threshold:
            limits["beam_threshold_near_a_cost"] = self.detour_threshold
        return {name: "no limit" if limit >= _UNLIMITED else f"{limit:g}" for name, limit in limits.items()}


def plan_for(settings: Settings, widening: Widening) -> Plan:
    """The one place that decides how widely to search."""
    if settings.searches_paths:
        return Plan(width=1, token_threshold=0, reach=0, max_tokens=1, recombine=LONGEST_UNMERGED_RUN)
    nbest = max(2 * settings.nbest, _LENGTH_PENALTY_POOL) if settings.length_penalty else settings.nbest
    if settings.decoder == "exhaustive":
        return Plan(nbest=nbest, margins=settings.timestamps)
    is_list = settings.nbest > 1
    width = settings.beam_width or _default_width(settings, doubled=is_list or widening.constrains)
    if widening.bonus or widening.constrains:
        width = max(width, 2)  # one place is for the leader of the safe ranking
    if settings.no_prune:
        return Plan(width=width, nbest=nbest, margins=settings.timestamps)
    for_list = round(defaults.NATS_PER_TENFOLD_NBEST * math.log10(settings.nbest), 1) if is_list else 0.0
    extra_beam = max(widening.extra_beam, is_list * defaults.TRAILING_NATS)
    tokens, beam = defaults.TOKEN_THRESHOLD + for_list, defaults.BEAM_THRESHOLD + extra_beam + for_list
    if not (extra_beam or widening.lifts or widening.constrains):
        tokens, beam = defaults.NARROW_TOKEN_THRESHOLD, defaults.NARROW_BEAM_THRESHOLD
    token_threshold = _or(settings.token_threshold, tokens)
    # However large a bonus is, it must not conjure its phrase out of tokens that the model rules out.
    lift = (
        max(0.0, min(widening.bonus + _LM_ALLOWANCE - token_threshold, token_threshold))
        if widening.bonus
        else 0.0
    )
    detour = math.inf if widening.forces else widening.detour
    return Plan(
        width=width,
        token_threshold=token_threshold,
        reach=token_threshold + max(lift, widening.extra_reach),
        lift=lift,
        beam_threshold=_or(settings.beam_threshold, beam),
        detour_reach=token_threshold + detour if detour else 0.0,
        detour_threshold=widening.detour + defaults.DETOUR_MARGIN + for_list if detour else 0.0,
        max_tokens=max(settings.max_tokens or defaults.MAX_TOKENS, widening.forces * _FIRST_FORCED_TOKENS),
        recombine=LONGEST_UNMERGED_RUN,
        nbest=nbest,
        margins=settings.timestamps,
    )


def with_pruning(settings: Settings, plan: Plan) -> Settings:
    """The settings with the limits that the plan chose, as far as their decoder has any."""
    if settings.decoder == "beam":
        return settings.filled({"beam_width": _default_width(settings, doubled=False)})
    if settings.decoder != "prefix":
        return settings
    thresholds = {name: getattr(plan, name) for name in ("token_threshold", "beam_threshold", "max_tokens")}
    return settings.filled({"beam_width": plan.width} | ({} if settings.no_prune else thresholds))


def _default_width(settings: Settings, doubled: bool) -> int:
    return max((1 + doubled) * defaults.BEAM_WIDTH, settings.nbest)


def _or(given: float | None, default: float) -> float:
    return default if given is None else given


def plans_for_more_hypotheses(plan: Plan) -> Iterator[Plan]:
    for extra in _EXTRA_NATS:
        yield plan._replace(
            token_threshold=plan.token_threshold + extra,
            reach=plan.reach + extra,
            beam_threshold=plan.beam_threshold + extra,
        )


def plans_for_a_forced_match(plan: Plan, frames: int, fan_out: int, has_grammar: bool) -> Iterator[Plan]:
    """Ever wider searches, for as long as none has a match beyond doubt. `fan_out` is columns times branches.

    With no threshold, each place in the constraint keeps one hypothesis. Putting off what must be spelled
    looks cheap, so a heuristic keeps the idle from crowding out the rest. The last plan takes any end.
    """
    widest = min(_MOST_FORCED_CANDIDATES, _MOST_FORCED_WORK >> frames.bit_length()) // fan_out
    for factor, depth, heuristic_weight in (2, 2, 0), (4, 4, 0), (32, math.inf, 1), (4, math.inf, 1000):
        yield plan._replace(
            width=min(factor * plan.width, max(widest, _NARROWEST_FORCED)),
            reach=math.inf,
            max_tokens=_UNLIMITED,
            beam_threshold=depth * plan.beam_threshold,
            recombine=1 if depth == math.inf else plan.recombine,
            heuristic_weight=heuristic_weight * has_grammar,
        )


def depth_searched(plan: Plan, matrix: np.ndarray) -> float:
    """Whatever the thresholds and the cap on tokens left out lay at least this far below the best path."""
    depth = min(plan.beam_threshold, plan.reach)
    if plan.max_tokens >= matrix.shape[1]:
        return depth
    first_left_out = np.partition(matrix, -plan.max_tokens, axis=1)[:, -plan.max_tokens]
    return float((matrix.max(axis=1) - first_left_out.astype(np.float64)).min(initial=depth))


def check_exhaustive_size(matrix: np.ndarray, blank: int) -> None:
    frames, columns = matrix.shape
    possible = matrix > -np.inf
    tokens = int(possible.any(axis=0).sum() - possible[:, blank].any())
    # Both bound the number of token sequences: all up to this length, and all paths.
    digits = (
        frames * math.log10(tokens) + math.log10(tokens / (tokens - 1))
        if tokens > 1
        else math.log10(frames + 1)
    )
    digits = min(digits, float(np.log10(np.maximum(possible.sum(axis=1), 1)).sum()))
    if digits > math.log10(MAX_EXHAUSTIVE_SEQUENCES):
        raise InputError(
            f"{frames:,} frames of {columns:,} columns allow about 10^{digits:.0f} token sequences, and "
            f"--decoder exhaustive tries at most {MAX_EXHAUSTIVE_SEQUENCES:,}; use --decoder prefix"
        )
