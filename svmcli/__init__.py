"""Exact, fast and clear support vector machines."""
