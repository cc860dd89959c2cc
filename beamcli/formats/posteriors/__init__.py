"""Posterior matrices, from the files and arrays that toolkits write."""
