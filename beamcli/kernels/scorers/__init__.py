"""The scorers, behind one contract."""
