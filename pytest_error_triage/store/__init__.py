"""Runs, results and cards, in SQLite under `.triage/`."""
