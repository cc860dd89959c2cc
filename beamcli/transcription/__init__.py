"""Audio of any length to timed text, for every kind of model."""
