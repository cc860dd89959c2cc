"""Reads an Automaton in plain Python."""

import math

import numpy as np


def weight_of(automaton, text):
    state, total = 0, 0.0
    for byte in (text + " " if text else "").encode():
        first = automaton.first_arc[state]
        found = automaton.labels[first : automaton.first_arc[state + 1]].tobytes().find(byte)
        if found < 0:
            return -math.inf
        state, total = automaton.targets[first + found], total + float(automaton.weights[first + found])
    return total + float(automaton.final[state])


def accepts(automaton, text):
    return weight_of(automaton, text) > -math.inf


def assert_well_formed(automaton):
    """Labels ascend, every state can accept, and only a single space ends a word or the text."""
    sources = np.repeat(np.arange(len(automaton.final)), np.diff(automaton.first_arc))
    assert (np.diff(sources * 256 + automaton.labels) > 0).all()
    live = np.isfinite(automaton.final)
    spaces = automaton.labels == ord(" ")
    assert not live[automaton.targets[~spaces]].any()
    assert not np.isin(sources[spaces], [0, *automaton.targets[spaces]]).any()
    while not live.all():
        before = live.sum()
        live[sources[live[automaton.targets]]] = True
        assert live.sum() > before
