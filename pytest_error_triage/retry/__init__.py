"""Decide when to try again: backoff, budget and circuit breaker, with no I/O."""
