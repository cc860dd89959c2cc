"""The CTC prefix search."""
