"""The encoder's optional steps."""
