"""From a Recipe, which is plain data, to a Plan: rows for each split, and transforms."""
