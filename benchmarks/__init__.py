"""Side-by-side timings. Run `make benchmarks`."""
