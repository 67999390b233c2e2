"""Repair a value of the wrong type: a coroutine, None, or a number in place of text."""
