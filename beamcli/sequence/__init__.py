"""Autoregressive search and rescoring."""
