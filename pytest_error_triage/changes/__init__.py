"""What differs from the last passing run, and which of it may have caused a failure."""
