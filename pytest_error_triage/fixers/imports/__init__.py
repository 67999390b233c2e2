"""Repair an import of something that has moved, is gone or is not installed."""
