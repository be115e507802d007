"""The model file: its container, the fields of each section, and the migration of format 1."""
