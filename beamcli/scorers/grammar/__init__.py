"""Grammars and regular expressions, compiled to acceptors."""
