"""What Python users call. The commands call the same functions.

A source is a path, a glob, a DataFrame, a 2-d array or a sparse matrix. Keywords that are not
named here are the fields of `Settings` and `ReadOptions`.
"""
