"""Encoded pictures, wherever they lie: in folders, Parquet or TFDS."""
