"""Thin wrappers of the file system, git, the clock and Python's parser."""
