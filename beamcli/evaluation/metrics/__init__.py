"""What counts as an error, and the figures that follow."""
