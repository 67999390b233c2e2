import json

from pytest_error_triage.model import Diagnosis
from pytest_error_triage.model.nodeids import card_id
from pytest_error_triage.store.store import Store

COIN = 'test_it.py::test_coin[a: "b" * ##[c]]'
SUITE = """
    import os, pytest
    calls = []

    @pytest.mark.parametrize("name", ['a: "b" * ##[c]'])
    def test_coin(name): assert os.environ["SIDE"] == "heads"
    def test_reset():
        calls.append(1)
        if len(calls) == 1: raise ConnectionResetError(104, "Connection reset by peer")
    def test_broken(): assert 1 == 2
    def test_down(): raise ConnectionRefusedError(111, "Connection refused")
"""


def test_flaky_tests_are_listed_with_rate_diagnosis_and_an_entry_that_works(
    pytester, triaged, command, monkeypatch
):
    assert command("flaky").outlines[0].startswith("No test has both passed and failed")
    pytester.makepyfile(test_it=SUITE)
    for side in ("heads", "tails", "heads"):
        monkeypatch.setenv("SIDE", side)
        triaged()
    rows = json.loads(command("flaky", "--json").stdout.str())
    assert [(row["nodeid"], row["rate"], row["reruns"]) for row in rows] == [
        (COIN, 0.3333, 0),
        ("test_it.py::test_reset", 1, 3),
    ]
    assert rows[0]["outcomes"] == ["passed", "failed", "passed"]
    assert f"  error-triage diagnose {card_id(COIN)}" in command("flaky").outlines

    found = Diagnosis("flaky", "pytest", detail="it depends on SIDE")
    Store(pytester.path / ".triage").change(card_id(COIN), lambda c: c._replace(diagnosis=found))
    listing = command("flaky")
    listing.stdout.fnmatch_lines(["  failed 1 of 3 runs (33%)  .F.", "*depends on SIDE", "*rrr"])
    entry = listing.outlines[listing.outlines.index("quarantine:") :]
    assert "test_reset" not in "".join(entry)
    (pytester.path / "triage.yaml").write_text("\n".join(entry))
    listing = command("flaky")
    listing.stdout.fnmatch_lines(["  quarantined until * by your name"])
    assert "paste" not in listing.stdout.str()
    monkeypatch.setenv("SIDE", "tails")
    assert triaged("-k", "coin").ret == 0


def test_a_flaky_tests_plan_does_not_doubt_its_expectation(pytester, triaged, monkeypatch):
    pytester.makepyfile(test_it=SUITE)
    monkeypatch.setenv("SIDE", "heads")
    triaged("-k", "coin")
    monkeypatch.setenv("SIDE", "tails")
    triaged("-k", "coin").stdout.fnmatch_lines(["*Find what decides*", "*error-triage why"])


def test_an_outage_makes_no_test_flaky(pytester, triaged, command, monkeypatch):
    pytester.makepyfile(
        test_it="""
        import os, pytest

        @pytest.mark.parametrize("number", range(12))
        def test_query(number):
            if os.environ["DATABASE"] == "down":
                raise ConnectionRefusedError(111, "Connect call failed ('127.0.0.1', 5432)")
        """
    )
    monkeypatch.setenv("DATABASE", "down")
    triaged()
    command().stdout.fnmatch_lines(
        ["  Start the service on 127.0.0.1:5432.", "  error-triage retry --all"], consecutive=True
    )
    monkeypatch.setenv("DATABASE", "up")
    assert command("retry", "--all").outlines[1:] == [
        "12 cards, each: passed (it ran apart from its suite); the card is resolved."
    ]
    assert json.loads(command("flaky", "--json").stdout.str()) == []
