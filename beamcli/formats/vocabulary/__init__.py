"""Vocabularies, and how their labels meet a matrix's columns."""
