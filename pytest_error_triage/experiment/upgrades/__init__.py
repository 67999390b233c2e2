"""Prove which packages broke some tests, by putting old versions back until the tests pass.

Call `prover.prove_upgrades`. `permission` decides what may be fetched, `installer` fetches it,
`rollback` knows which packages move together, and `environment` builds the scratch environments,
in which `guard` runs. `trials` runs the tests there, and `advice` words the step.
"""
