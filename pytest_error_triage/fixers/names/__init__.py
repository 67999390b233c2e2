"""Repair a name, attribute or parameter that is misspelt or missing."""
