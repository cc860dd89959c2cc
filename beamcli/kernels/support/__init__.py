"""Compilation, vector lanes, heaps and hashes."""
