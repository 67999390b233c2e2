from pytest_error_triage.cli.diagnose import by_reason


def test_a_reason_for_not_trying_is_given_once():
    entries = ["seeds (time ran out)", "dates (it needs time-machine)", "zones (time ran out)"]
    assert by_reason(entries) == ["seeds; zones (time ran out)", "dates (it needs time-machine)"]
