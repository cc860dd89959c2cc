"""Fitting weights, and sweeping beam widths."""
