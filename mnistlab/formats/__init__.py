"""File formats: one a file, reader and writer side by side, listed in `registry`."""
