"""Forced alignment, word times and confidence."""
