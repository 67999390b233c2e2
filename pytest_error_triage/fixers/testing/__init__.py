"""Repair the fixtures, mocks, time limits and expectations of a test."""
