"""Repair a file that does not parse."""
