from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import (
    Attempt,
    Diagnosis,
    Failure,
    Frame,
    HiddenError,
    Quarantine,
    Record,
    RunIdentity,
    RunResults,
    Suspect,
    digest,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store

NODEID = "tests/integration/payments/test_partial_refunds.py::test_refund[on the original card]"
ADDED = "+ if quantity > 10 and customer.discounts[bold] is not None and not customer.blocked:"


def test_explain_shows_all_that_is_known_and_nothing_to_paste_is_wrapped(
    pytester, command, monkeypatch
):
    pytester.makeini("[pytest]")
    monkeypatch.setenv("COLUMNS", "44")
    failure = Failure(
        "call",
        Classifier().verdict(KeyError("REGION")),
        text="the traceback \x1b]0;title\x07",
        found_in="the log",
        symptom="assert 500 == 200",
        hidden=(HiddenError("a thread", "OSError: full", Frame("shop/mail.py", 7)),),
    )
    store, run = Store(pytester.path / ".triage"), RunIdentity("1", 1.0, code="same")
    recorder = Recorder(pytester.path, store)
    recorder.record(RunResults(run, passed=[NODEID]))
    record = Record(NODEID, (Attempt((failure,)),), output="what it printed")
    recorder.record(RunResults(run._replace(id="2", time=2.0), records=[record]))
    suspects = (
        Suspect("code", "shop/prices.py", 41, proven=True, diff=("- if quantity >= 10:", ADDED)),
        Suspect("dependency", name="httpx", was="0.27", now="0.28"),
    )
    store.change(
        digest(NODEID),
        lambda card: card._replace(
            suspects=suspects,
            owners=("@shop/cart",),
            diagnosis=Diagnosis("flaky", card.command, detail="2 of 5 failed", kind="clock"),
            record=card.record._replace(quarantine=Quarantine("*", "2030-01-01", "ops", "a race")),
        ),
    )
    explained = command("explain", "-v", NODEID).outlines
    pasted = f"pytest '{NODEID}'"
    expected = [
        NODEID,
        "  Error, found in the log: KeyError:",
        "  The test saw: assert 500 == 200",
        "  In a thread, at shop/mail.py:7: OSError:",
        "  Proven: shop/prices.py:41",
        f"    {ADDED}",
        "  Likely: httpx 0.27 → 0.28",
        "  flaky (clock): 2 of 5 failed",
        "  Reason: a race",
        "  @shop/cart",
        f"  {pasted}",
        r"the traceback \x1b]0;title\x07",
        "what it printed",
    ]
    assert [line for line in explained if line in expected] == expected
    assert "failed 1 of 2 runs" in " ".join(" ".join(explained).split())
    assert {NODEID, f"     {pasted}"} <= set(command("guide", NODEID).outlines)
    assert {NODEID, "  Proven: shop/prices.py:41"} <= set(command().outlines)
    assert NODEID in command("list").outlines[0]
