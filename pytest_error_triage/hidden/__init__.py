"""Find the errors that never reached a failing test, and tell whether one explains the failure."""
