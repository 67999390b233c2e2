"""Prove which hunks broke some tests, by undoing hunks in a copy until the tests pass.

`prover` asks the questions. `diff` and `names` know which hunks belong together, and `reach`
which of them a test can have met.
"""
