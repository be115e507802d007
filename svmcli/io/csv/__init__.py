"""CSV: `dialect` recognises a file, and `rows` cuts it into cells by `records` or in `bulk`."""
