"""The solver in a kernel's space."""
