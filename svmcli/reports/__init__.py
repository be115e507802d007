"""What a model says about itself and about rows, as plain data."""
