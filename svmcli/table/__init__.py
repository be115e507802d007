"""From cells to features: infer the columns' types, learn their statistics, encode them."""
