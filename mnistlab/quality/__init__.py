"""Statistics, copies, outliers and suspect labels."""
