"""Hugging Face models: loading, acoustic models and lean decoder steps."""
