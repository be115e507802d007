"""Fits of large tables: in cells, in passes over a store, and on a Dask cluster."""
