"""The child's side of an experiment: a run that reports to the command which started it."""
