"""Solvers over explicit features."""
