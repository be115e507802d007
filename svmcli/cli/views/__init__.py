"""How each result is shown. A command imports its view as it runs, so `--help` needs no NumPy."""
