"""From paths, archives and names to files, to paired splits, to a Dataset."""
