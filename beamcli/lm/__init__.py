"""Reading, training and querying n-gram models."""
