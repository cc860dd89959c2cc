"""Hotwords, lexicons and grammars as arrays for the kernels, and their assembly with the language model."""
