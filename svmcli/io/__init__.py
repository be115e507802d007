"""From bytes to cells: sources, file formats, and what the text of a cell means."""
