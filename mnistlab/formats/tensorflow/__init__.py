"""The records and messages behind `tfdata` and `tfds`. TensorFlow itself is never imported."""
