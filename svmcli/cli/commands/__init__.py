"""A file for each command: its options, its help, and a call to the API."""
