"""A fitted model: how it scores and decides, and how it is saved and exported."""
