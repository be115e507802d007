"""What the encoder is made of: statistics for scaling, products of columns, and tf-idf."""
