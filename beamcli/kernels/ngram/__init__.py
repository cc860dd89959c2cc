"""Reading, writing and querying n-gram tables."""
