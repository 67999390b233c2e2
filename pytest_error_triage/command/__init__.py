"""Run any command, and find the errors in what it prints."""
