"""Read, write and merge JUnit files. Nothing else knows the format.

Results are read through junitparser's model. The document that it wraps is parsed and edited with
the standard library, because that model cannot reach what a merge must keep and a mask must see,
and because it switches to lxml where that is installed, which refuses 10 MB of output.
"""

#: The user property with which the runner marks the testcase of a test that has a record.
ID_PROPERTY = "triage.id"
