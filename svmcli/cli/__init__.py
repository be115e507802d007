"""The `svm` command: Typer and rich live here and nowhere else."""
