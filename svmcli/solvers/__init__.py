"""Optimisation on arrays, knowing nothing of files or labels."""
