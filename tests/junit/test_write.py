import json
import re
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.junit import saved
from pytest_error_triage.junit import write as junit
from pytest_error_triage.model import (
    Attempt,
    Cause,
    ErrorType,
    Failure,
    Record,
    Report,
    RunResults,
    Step,
    Verdict,
    digest,
)
from pytest_error_triage.text.masking import Masker

SUITE = r"""
import os, pytest

calls = []

@pytest.fixture
def table():
    yield
    assert False, "rows left over"

def test_recovers(record_property):
    record_property("owner", "payments")
    record_property("db.password", "opensesame")
    calls.append(1)
    if len(calls) < 3:
        raise ConnectionResetError(104, f"reset {len(calls)} \x00\x1b[31m ]]>")

def test_down():
    raise ConnectionRefusedError(111, "Connection refused")

def test_twice(table):
    print("using", os.environ["SHOP_TOKEN"])
    assert os.environ["SHOP_TOKEN"] == "wrong total"

def test_skipped_then_broken(table):
    pytest.skip("not today")

@pytest.mark.parametrize("login", ["password=hunter2"])
def test_fine(login):
    pass
"""
MARKUP = st.lists(
    st.sampled_from(
        ["<testcase ", "</testcase>", "</testsuite>", '"', " />", "&", "\n", "é", "[a]"]
    )
).map("".join)


def properties(element):
    return {p.get("name"): p.get("value") for p in element.findall("properties/property")}


@pytest.fixture(scope="module")
def files():
    """The file of each run so far, since several tests look at the same run."""
    return {}


@pytest.fixture
def run(pytester, monkeypatch, files):
    def run(*args, suite=SUITE):
        monkeypatch.setenv("SHOP_TOKEN", "tulip-4417")
        pytester.makepyfile(test_shop=suite)
        flags = ("--triage", "--triage-delay=0", "--junitxml=out.xml", "-ojunit_logging=all")
        if (key := (args, suite)) not in files:
            pytester.runpytest(*flags, *args).stdout.no_fnmatch_line("triage: warning*")
            files[key] = (pytester.path / "out.xml").read_bytes()
        suite = ET.fromstring(files[key]).find("testsuite")
        return suite, {case.get("name"): case for case in suite.iter("testcase")}

    return run


def test_each_test_has_one_testcase_and_the_counts_agree(run):
    suite, cases = run()
    assert len(suite.findall("testcase")) == len(cases) == 5
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"5210"]
    assert "wrong total" in cases["test_twice"].findtext("failure")
    assert "rows left over" in cases["test_twice"].findtext("error")
    assert len(cases["test_twice"].findall("system-out")) == 1
    assert cases["test_skipped_then_broken"].find("skipped") is not None


def test_a_recovered_test_passes_and_keeps_its_errors_and_the_users_properties(run):
    case = run()[1]["test_recovers"]
    assert case.find("failure") is None
    first, second = case.findall("flakyFailure")
    assert first.get("type") == "ConnectionResetError"
    assert "reset 1" in first.findtext("stackTrace")
    assert "reset 2" in second.get("message")
    found = properties(case)
    assert found["owner"] == "payments"
    assert (found["triage.outcome"], found["triage.attempts"]) == ("recovered", "3")


def test_a_failing_test_has_its_verdict_its_reruns_and_its_plan(run):
    suite, cases = run()
    down, found = cases["test_down"], properties(cases["test_down"])
    traces = [rerun.findtext("stackTrace") for rerun in down.findall("rerunFailure")]
    assert traces == ["ConnectionRefusedError: [Errno 111] Connection refused"] * 3
    assert [found[f"triage.{key}"] for key in ("category", "action", "outcome", "attempts")] == [
        *("TRANSIENT", "retry", "escalated", "4")
    ]
    assert all(found[f"triage.{key}"] for key in ("id", "rule", "evidence", "cause"))
    assert found["triage.escalation"].splitlines()[-1] in down.findtext("failure")
    twice = cases["test_twice"]
    own, plan = twice.findtext("failure").split("--- triage ---")
    assert properties(twice)["triage.fix_plan"].replace(".py:", ".py line ") in plan
    assert re.search(r"\.py:\d", own)
    assert not re.search(r"\.py:\d", plan)
    found = properties(suite)
    assert (found["triage.schema"], found["triage.result"]) == ("1", "partial")
    assert json.loads(found["triage.counts"])["failing"] == 3
    assert "Probable cause" in found["triage.escalation"]
    assert found["triage.report"].startswith("## Triage")


def test_the_whole_file_is_masked(run):
    suite, cases = run()
    assert "tulip-4417" not in ET.tostring(suite, "unicode")
    assert "using ***" in cases["test_twice"].findtext("system-out")
    assert properties(cases["test_recovers"])["db.password"] == "***"
    # A pass has the name that it would have as a failure, which ends in its card's id.
    card = digest("test_shop.py::test_fine[password=hunter2]")
    assert f"test_fine[password=*** ***{card}]" in cases


def test_a_green_run_gets_only_the_suites_properties(run):
    suite, cases = run(suite="def test_fine(): print('token=abc123def')")
    found = properties(suite)
    assert [found[f"triage.{key}"] for key in ("result", "fix_plan", "escalation")] == [
        *("success", "none", "none")
    ]
    assert properties(cases["test_fine"]) == {}
    assert "token=***" in cases["test_fine"].findtext("system-out")


def test_a_module_that_cannot_be_collected_has_its_verdict(run):
    [case] = run(suite="import no_such_module")[1].values()
    assert "no_such_module" in properties(case)["triage.evidence"] + case.findtext("error")
    assert properties(case)["triage.outcome"] != "recovered"


def test_a_module_that_was_collected_on_a_rerun_adds_no_testcase(run):
    first_fails = "import os\nif not os.path.exists('seen'): os.mkdir('seen'); raise TimeoutError\n"
    suite, cases = run(suite=first_fails + "def test_fine(): pass")
    assert list(cases) == ["test_fine"]
    assert "1 recovered" in properties(suite)["triage.report"]


def test_strict_mode_keeps_to_the_xunit_schema(run, pytester):
    pytester.makefile(".yaml", triage="junit: {strict: yes}")
    suite, cases = run("-ojunit_family=xunit1")
    for case in cases.values():
        assert case.find("properties") is None
        assert set(case.attrib) == {"name", "classname", "time"}
    assert "owner=payments" in cases["test_recovers"].findtext("system-out")
    assert "Fix plan: " in cases["test_twice"].findtext("failure")
    assert properties(suite)["triage.result"] == "partial"


def test_many_failures_make_a_file_of_at_most_three_times_pytests_own(pytester):
    pytester.makepyfile(
        receipt="def cents(text):\n    return int(Decimal(text) * 100)",
        test_receipt="""
            import pytest, receipt

            @pytest.mark.parametrize("n", range(40))
            def test_cents(n):
                assert receipt.cents(n)
        """,
    )
    pytester.syspathinsert()
    pytester.runpytest("--junitxml=plain.xml").assert_outcomes(failed=40)
    pytester.runpytest("--junitxml=ours.xml", "--triage").assert_outcomes(failed=40)
    plain, ours = ((pytester.path / f"{name}.xml").read_bytes() for name in ("plain", "ours"))
    assert ours.count(b'name="triage.category"') == 40
    assert len(ours) <= 3 * len(plain)


def test_a_long_private_value_is_spread_over_properties(monkeypatch):
    monkeypatch.setattr(saved, "PART_SIZE", 10)
    run = saved.SavedRun(skipped=("a.py::test_a", "a.py::test_b"))
    parts = saved.pack(run)
    assert (max(map(len, parts)), saved.unpack(saved.SavedRun, parts)) == (10, run)
    monkeypatch.setattr(saved, "MOST_UNPACKED", 20)
    assert saved.unpack(saved.SavedRun, parts) is None


def report_of(*texts):
    causes = []
    for text in texts:
        verdict = Verdict(ErrorType.VALIDATION, text, text, text, text, text, text)
        attempt = Attempt((Failure("call", verdict, text=text),))
        records = (Record(text, (attempt, attempt)),)
        causes.append(Cause(records[0].id, verdict.category, text, text, records, text, Step(text)))
    return Report(tuple(causes), notes=texts[:1])


def annotated(tmp_path, cases, report):
    path = tmp_path / "out.xml"
    path.write_text(f'<testsuites><testsuite name="pytest">{cases}</testsuite></testsuites>')
    junit.annotate(path, report, RunResults(), Masker({}))
    return ET.parse(path).find("testsuite")


def test_an_interrupted_test_is_not_left_as_a_nameless_pass(tmp_path):
    assert annotated(tmp_path, '<testcase time="0.000"/>', Report()).get("tests") == "0"


def test_two_tests_that_merely_share_a_name_stay_two(tmp_path):
    assert annotated(tmp_path, '<testcase name="a"/>' * 2, Report()).get("tests") == "2"


def test_a_test_is_merged_with_its_teardown_across_other_tests(tmp_path):
    def marked(result):
        mark = '<properties><property name="triage.id" value="1"/></properties>'
        return f'<testcase classname="t" name="a" time="1.000">{mark}{result}</testcase>'

    between = '<testcase classname="t" name="b" time="0.001" /><testcase name="c" />'
    cases = marked("<failure/>") + between + marked('<error message="failed on teardown with"/>')
    suite = annotated(tmp_path, cases, Report())
    assert [case.get("name") for case in suite.iter("testcase")] == ["a", "b", "c"]
    assert [child.tag for child in suite.find("testcase")] == ["properties", "failure", "error"]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "0"]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.tuples(MARKUP, st.none() | MARKUP), max_size=5))
def test_no_name_or_output_can_pass_for_markup(tmp_path_factory, tests):
    cases = []
    for name, output in tests:
        cases.append(ET.Element("testcase", classname="t", name=name, time="0.001"))
        if output:
            ET.SubElement(cases[-1], "system-out").text = output
    text = "".join(ET.tostring(case, "unicode") for case in cases)
    suite = annotated(tmp_path_factory.mktemp("any"), text, Report())
    found = [(case.get("name"), case.findtext("system-out")) for case in suite.iter("testcase")]
    assert found == [(name, output or None) for name, output in tests]
    assert suite.get("tests") == str(len(tests))


def test_a_failure_that_pytest_left_out_is_added(tmp_path):
    case = annotated(tmp_path, "", report_of("t/a.py::T::test_x[a::b]")).find("testcase")
    assert (case.get("classname"), case.get("name")) == ("t.a.T", "test_x[a::b]")
    assert case.find("failure") is not None


def test_a_name_that_pytest_did_not_escape_is_made_legal(tmp_path):
    suite = annotated(tmp_path, '<testcase classname="a\x1b" name="b"/>', Report())
    assert suite.find("testcase").get("classname") == "a#x1B"


def test_a_fault_leaves_the_file_as_it_was(tmp_path):
    path = tmp_path / "out.xml"
    path.write_text("<testsuites><testsuite>")
    with pytest.raises(SyntaxError):
        junit.annotate(path, Report(), RunResults(), Masker({}))
    assert [p.read_text() for p in tmp_path.iterdir()] == ["<testsuites><testsuite>"]


def test_a_fault_in_the_last_testcase_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(junit, "restrict", lambda case: 1 / (case.get("name") != "b"))
    path = tmp_path / "out.xml"
    text = '<testsuite><testcase name="a"/><testcase name="b"/></testsuite>'
    path.write_text(text)
    with pytest.raises(ZeroDivisionError):
        junit.annotate(path, Report(), RunResults(), Masker({}), strict=True)
    assert [p.read_text() for p in tmp_path.iterdir()] == [text]


def test_the_suites_properties_stay_small_with_thousands_of_causes():
    report = report_of(*(f"cause {n} " + "x" * 100 for n in range(2000)))
    suite = ET.fromstring(junit.render(report)).find("testsuite")
    found = properties(suite)
    assert len(found.pop("triage.records")) <= saved.PART_SIZE
    assert max(map(len, found.values())) <= 64_000
    assert "left out" in properties(suite)["triage.fix_plan"]
    assert suite.get("failures") == "2000"


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from("\0\x1b\ud800\uffff]]><&\r")), st.booleans())
def test_any_text_gives_well_formed_xml(text, strict):
    root = ET.fromstring(junit.render(report_of(text), strict=strict).encode())
    assert [len(case.findall("failure")) for case in root.iter("testcase")] == [1]
