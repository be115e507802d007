"""From files and frames to features."""
