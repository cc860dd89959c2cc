"""References and hypotheses."""
