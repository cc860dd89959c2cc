"""A deterministic, weighted acceptor over UTF-8 bytes: the kernels' form of a lexicon or grammar."""

from beamcli.core.layouts.structs import Bytes, Float32s, Int32s, Struct


class Automaton(Struct):
    """Accepts texts in which every word, the last too, is followed by exactly one space.

    State 0 is the start, and every state can reach an accepting one. Weights are natural logs.
    """

    first_arc: Int32s  # per state, and one more to end the last state's range
    final: Float32s  # per state: the weight of ending there, or -inf
    labels: Bytes  # per arc, ascending within a state
    targets: Int32s
    weights: Float32s
