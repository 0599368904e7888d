"""From a Plan to files, a manifest and loading code."""
