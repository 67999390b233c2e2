# pytester forgets the modules that a run in this process imports. Imported anew, they would meet
# the classes of their first copies.
import pytest_error_triage.plan.advice  # noqa: F401
