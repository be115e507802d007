"""Numba loops. Import them late: small jobs never pay for loading Numba."""
