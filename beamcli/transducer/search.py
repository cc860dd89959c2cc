"""Steps many utterances' beams together, since most of a step's cost is reading the model's weights."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.ctc.plans import Plan
from beamcli.sequence.selection import tokens_above
from beamcli.transducer.beam import Beam, Prefix

Rows = Any  # a NumPy array, or a torch tensor on any device, with a row for each hypothesis
Predictor = Callable[[np.ndarray, Rows | None], tuple[Rows, Rows]]
Joint = Callable[[Rows, Rows], Rows]

_DURATION_SHARE = 0.6  # of the token threshold; a duration changes no word, so fewer are tried


def search(
    beams: Sequence[Beam],
    encoded: Sequence[Rows],
    predictor: Predictor,
    joint: Joint,
    tokens: int,
    durations: int,
) -> None:
    """Runs each beam to the end of its frames. The joint has a column for each token, then each duration."""
    while running := [(beam, frames) for beam, frames in zip(beams, encoded, strict=True) if beam.live]:
        prefixes = [path.prefix for beam, _ in running for path in beam.live]
        _predict([prefix for prefix in prefixes if prefix.prediction is None], predictor)
        heard = [row for beam, frames in running for row in [frames[beam.frame]] * len(beam.live)]
        logits = joint(_stack(heard), _stack([prefix.prediction for prefix in prefixes]))
        if tuple(logits.shape) != (len(prefixes), tokens + durations):
            raise InputError(
                f"the joint gave an array of shape {tuple(logits.shape)}; expected {len(prefixes)} rows of "
                f"{tokens + durations}: the vocabulary with its blank, then {durations} durations"
            )
        _step([beam for beam, _ in running], logits, tokens)


def _predict(prefixes: list[Prefix], predictor: Predictor) -> None:
    if prefixes:
        # Only the empty prefixes have no state, and they all come in the first step.
        states = [prefix.predictor_state for prefix in prefixes]
        tokens = np.array([prefix.tokens[-1] for prefix in prefixes])
        answers = predictor(tokens, None if states[0] is None else _stack(states))
        for prefix, prediction, state in zip(prefixes, *answers, strict=True):
            prefix.prediction, prefix.predictor_state = prediction, state


def _step(beams: list[Beam], logits: Rows, columns: int) -> None:
    counts = [len(beam.live) for beam in beams]
    log_probs, best = _log_softmax(logits[:, :columns])
    if not np.isfinite(best).all():
        raise InputError("the model gave NaN for a probability; its weights or its input may be damaged")
    thresholds = np.repeat([beam.plan.reach for beam in beams], counts)
    rows, tokens, values = tokens_above(log_probs, np.nextafter((best - thresholds).astype("f"), -np.inf))
    durations = _log_softmax(logits[:, columns:])[0] if logits.shape[1] > columns else best[:, None] * 0
    durations = np.array(durations.tolist())
    first = 0
    for beam, count in zip(beams, counts, strict=True):
        own = slice(*np.searchsorted(rows, [first, first + count]))
        likely = _likely(durations[first : first + count], beam.plan)
        beam.step(rows[own] - first, tokens[own], values[own], likely)
        first += count


def _likely(durations: np.ndarray, plan: Plan) -> np.ndarray:
    """Their log-probabilities, or -inf. In greedy search, whose threshold is 0, a tie goes to the first."""
    kept = durations > durations.max(axis=1, keepdims=True) - _DURATION_SHARE * plan.token_threshold
    kept[np.arange(len(kept)), durations.argmax(axis=1)] = True
    return np.where(kept, durations, -np.inf)


def _log_softmax(logits: Rows) -> tuple[Rows, np.ndarray]:
    """In float32 where the logits lie, and each row's maximum as an array."""
    if isinstance(logits, np.ndarray):
        shifted = logits.astype(np.float32) - logits.max(axis=1, keepdims=True).astype(np.float32)
        best = -np.log(np.exp(shifted).sum(axis=1))
        return shifted + best[:, None], best
    log_probs = logits.detach().float().log_softmax(1)
    return log_probs, log_probs.amax(1).cpu().numpy()


def _stack(rows: list[Rows]) -> Rows:
    if isinstance(rows[0], np.ndarray | np.generic):
        return np.stack(rows)
    import torch

    return torch.stack(rows)
