"""Weighted sums of kernel values, in tiles and in flat memory."""
