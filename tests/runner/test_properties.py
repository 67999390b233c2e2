"""Whatever fails, wherever and however: nothing is lost, doubled, left open or hidden."""

import json
from collections import Counter
from xml.etree import ElementTree

import gauntlet
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

SUITE = """
    import json, pathlib, pytest
    from probe import note

    PLANS = json.loads(pathlib.Path("plans.json").read_text())

    def play(number, phase):
        steps = PLANS[number][phase]
        turn = note(f"{number} {phase}")
        step = steps[turn - 1] if turn <= len(steps) else "pass"
        note(f"{number} did {step}")
        if step == "reset":
            raise ConnectionResetError(104, f"reset by service{number}.invalid:80")
        if step == "denied":
            raise PermissionError(13, "Permission denied")
        if step == "long":
            raise RuntimeError("prompt is too long: 9 tokens > 8 maximum")
        if step in ("skip", "xfail"):
            getattr(pytest, step)("not today")
        assert step != "bug"

    def tracked(name):
        note(f"up {name}")
        yield
        note(f"down {name}")

    @pytest.fixture(scope="session")
    def outermost():
        yield from tracked("session")

    @pytest.fixture(scope="class")
    def wide(request, outermost):
        play(request.cls.n, "wide setup")
        yield from tracked(f"class {request.cls.n}")
        play(request.cls.n, "wide teardown")

    for number in range(len(PLANS)):
        class Case:
            n = number

            @pytest.fixture
            def narrow(self, wide):
                play(self.n, "setup")
                yield from tracked(f"function {self.n}")
                play(self.n, "teardown")

        def test(self, narrow):
            play(self.n, "call")

        globals()[f"Test{number}"] = type(f"Test{number}", (Case,), {f"test_{number}": test})
    del test
"""

STEPS = st.lists(
    st.sampled_from(["reset"] * 6 + ["pass"] * 3 + ["bug", "denied", "long", "skip", "xfail"]),
    max_size=4,
)
PLAN = st.fixed_dictionaries(
    {
        phase: st.just([]) | STEPS
        for phase in ("wide setup", "setup", "call", "teardown", "wide teardown")
    }
)


@settings(
    max_examples=3,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(plans=st.lists(PLAN, min_size=50, max_size=50))
def test_any_mix_of_phases_and_outcomes(tmp_path_factory, plans):
    home = tmp_path_factory.mktemp("mix")
    gauntlet.write_suite(home, {"test_it.py": SUITE, "plans.json": json.dumps(plans)})
    flags = ["--triage", "--triage-delay=0", "--tb=line", "--junitxml=../junit.xml"]
    code, output = gauntlet.run_pytest([*gauntlet.PYTEST, *flags], home)
    assert "triage: warning" not in output, output
    events = Counter((home / "events").read_text().splitlines())
    [suite] = ElementTree.parse(home / "junit.xml").iter("testsuite")
    assert list(gauntlet.judge_header(suite)) == []
    assert [case.get("name") for case in suite.iter("testcase")] == [f"test_{n}" for n in range(50)]

    for event, times in events.items():
        if event.startswith("up "):
            assert events[f"down {event[3:]}"] == times, event
            assert times == 1 or event.startswith("up function"), event
    outcomes = [gauntlet.outcome_of(case) for case in suite.iter("testcase")]
    for number, (plan, outcome) in enumerate(zip(plans, outcomes, strict=True)):
        did = {
            step for step in ("reset", "bug", "denied", "long") if events[f"{number} did {step}"]
        }
        if did - {"reset"}:
            assert outcome in ("failure", "error"), plan
        elif did and outcome == "skipped":  # only if it skipped in the attempt with the reset too
            assert events[f"{number} did skip"] + events[f"{number} did xfail"] > 1, plan
        elif not did:
            assert outcome in ("passed", "skipped"), plan
        if outcome == "passed":
            assert plan["call"][events[f"{number} call"] - 1 :][:1] in ([], ["pass"]), plan
        assert events[f"{number} call"] <= 4
    assert code == (1 if {"failure", "error"} & set(outcomes) else 0)
