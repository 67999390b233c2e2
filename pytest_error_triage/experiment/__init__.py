"""The experiment engine, to which `retry`, `blame`, `diagnose`, `why` and `fix` put questions.

A `World` describes one run of pytest. A `Lab` sets it up and has an `Executor` run it. `trial`
says what the run did for a test, `search` shrinks a difference, and `confirm` rules out luck.
"""
