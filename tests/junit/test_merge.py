import base64
import json
import re
import xml.etree.ElementTree as ET
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_error_triage.cli import main
from pytest_error_triage.junit import read, write
from pytest_error_triage.model import (
    Attempt,
    ErrorType,
    Failure,
    Frame,
    HiddenError,
    Quarantine,
    Record,
    Report,
    RunResults,
    Suspect,
    Verdict,
    digest,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.text.masking import Masker

SAMPLES = Path(__file__).parent / "samples"
RECOUNTED = ("tests", "failures", "errors", "skipped")
RUNNERS = sorted(SAMPLES.glob("*.xml"))


class Run(NamedTuple):
    status: int
    printed: str
    xml: bytes
    report: dict

    @property
    def root(self):
        return ET.fromstring(self.xml)

    def properties(self, name):
        [case] = (c for c in self.root.iter("testcase") if c.get("name").strip() == name)
        return {
            p.get("name").removeprefix("triage."): p.get("value") for p in case.iter("property")
        }


@pytest.fixture
def junit(pytester, capsys):
    """Runs the command on paths, or on files that it makes from texts or bytes."""
    pytester.makefile(".ini", pytest="[pytest]")

    def junit(*inputs, flags=()):
        paths = [i if isinstance(i, Path) else Path(f"in{n}.xml") for n, i in enumerate(inputs)]
        for path, content in zip(paths, inputs, strict=True):
            if path is not content:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        Path("out.xml").write_text("as it was")
        Path("out.json").write_text("{}")
        capsys.readouterr()
        status = main(["junit", *map(str, paths), "-o", "out.xml", "--report", "out.json", *flags])
        report = json.loads(Path("out.json").read_text())
        return Run(status, "".join(capsys.readouterr()), Path("out.xml").read_bytes(), report)

    return junit


def suite(*cases, attributes=""):
    return f'<testsuite name="shop"{attributes}>\n' + "\n".join(cases) + "\n</testsuite>"


def case(name, inside="", time="1"):
    return f'<testcase classname="shop" name="{name}" time="{time}">{inside}</testcase>'


RESET = '<failure type="java.net.SocketException" message="Connection reset"/>'


@pytest.mark.parametrize(
    ("runner", "name", "category", "outcome", "attempts", "where"),
    [
        ("jest", "cart applies the discount", "VALIDATION", "failed", 1, "jest/cart.test.js:7"),
        ("jest", "cart takes a gift", "VALIDATION", "failed", 1, "src/cart.js:2"),
        ("jest", "fetches the stock", "TRANSIENT", "escalated", 1, ""),
        ("vitest", "cart > reports an outage", "VALIDATION", "failed", 1, "vi/cart.test.mjs:7"),
        ("vitest", "cart > reads the price list", "PERMANENT", "escalated", 1, "test.mjs:10"),
        ("surefire", "appliesDiscount", "VALIDATION", "failed", 2, "shop/CartTest.java:16"),
        ("surefire", "fetchesStock", "TRANSIENT", "recovered", 2, ""),
        ("surefire", "placesOrder", "TRANSIENT", "escalated", 2, "shop/CartTest.java:24"),
        ("gradle", "appliesDiscount()", "VALIDATION", "failed", 1, "shop/CartTest.java:16"),
        ("gradle", "fetchesStock()", "TRANSIENT", "escalated", 1, "shop/CartTest.java:20"),
        ("gotestsum", "TestTotal/discount", "VALIDATION", "failed", 1, "shop/cart_test.go:12"),
        ("gotestsum", "TestTotal", "VALIDATION", "failed", 1, "shop/cart_test.go:12"),
        ("gotestsum", "TestOrder", "TRANSIENT", "escalated", 1, "127.0.0.1:"),
        ("nextest", "tests::applies_discount", "VALIDATION", "failed", 2, "src/lib.rs:10"),
        ("node", "gift", "VALIDATION", "failed", 1, "cart.test.mjs:5"),
        ("ctest", "bad", "VALIDATION", "failed", 1, "cart.c:3"),
        ("nextest", "tests::fetches_stock", "TRANSIENT", "recovered", 2, ""),
    ],
)
def test_each_runners_failures_are_classified_and_placed(
    junit, runner, name, category, outcome, attempts, where
):
    run = junit(SAMPLES / f"{runner}.xml")
    found = run.properties(name)
    assert run.status == 1
    assert [found[k] for k in ("category", "outcome", "attempts")] == [
        category,
        outcome,
        f"{attempts}",
    ]
    places = {cause["id"]: cause["where"] for cause in run.report["causes"]}
    assert where in places.get(found["cause"], "")


@pytest.mark.parametrize(
    ("runner", "failing"), [("ctest", {"bad", "absent"}), ("node", {"shop::total", "shop::gift"})]
)
def test_what_fails_is_what_failed_for_the_runner(junit, runner, failing):
    """CTest writes a program that was not built as a skip, and Node a todo as a failure."""
    text = (SAMPLES / f"{runner}.xml").read_text("utf-8").replace('name="test"', 'name="shop"')
    causes = junit(text).report["causes"]
    assert {test["nodeid"] for cause in causes for test in cause["tests"]} == failing


@pytest.mark.parametrize(
    "sample", [path for path in RUNNERS if path.stem not in ("ctest", "node")], ids=lambda p: p.stem
)
def test_nothing_is_lost(junit, sample):
    def content(root):
        for node in root.iter():
            kept = {k: v for k, v in node.items() if k not in RECOUNTED}
            yield from ((node.tag, *pair) for pair in kept.items())
            yield node.tag, (node.text or "").partition("\n\n--- triage ---")[0].strip()

    assert not Counter(content(ET.parse(sample).getroot())) - Counter(content(junit(sample).root))


@pytest.mark.parametrize("strict", [False, True])
def test_its_own_output_goes_through_unchanged(junit, strict):
    Path("triage.yaml").write_text(f"junit: {{strict: {strict}}}")
    odd = suite(case("a", "<!-- note --><failure>\x1b[31mpassword=hunter2&#13;</failure>"))
    marked_up = suite(case("a", "<error>one <b>two</b> three</error>"))
    teardown = '<properties><!-- c --></properties><error message="failed on teardown with"/>'
    repeats = suite(case("a"), case("a", RESET), case("b"), case("b", teardown))
    first = junit(*RUNNERS, odd, odd, marked_up, repeats.replace('name="shop"', 'name="pytest"'))
    assert junit(first.xml) == first


def test_a_file_from_another_machine_is_matched_to_the_source_here(junit, pytester):
    pytester.makefile(".java", **{"src/test/java/shop/CartTest": ""})
    pytester.makefile(".js", **{"web/cart": ""})
    trace = "<failure>TypeError: x is not a function\n    at f ({}/web/cart.js:2:5)</failure>"
    shards = [suite(case(f"t{n}", trace.format(f"/runner-{n}/shop"))) for n in range(2)]
    where = [cause["where"] for cause in junit(SAMPLES / "gradle.xml", *shards).report["causes"]]
    assert where[:2] == ["web/cart.js:2", "src/test/java/shop/CartTest.java:16"]


def test_a_rule_is_worded_with_the_place_as_it_is_here(junit, pytester):
    pytester.makefile(".go", **{"cart/cart_test": ""})
    rule = {"category": "validation", "message": "sold out", "cause": "none left ({where})"}
    pytester.makefile(".yaml", triage=json.dumps({"rules": [rule]}))
    failure = "<failure>    cart_test.go:9: sold out</failure>"
    run = junit(suite(f'<testcase classname="shop/cart" name="TestAdd">{failure}</testcase>'))
    assert run.report["causes"][0]["summary"] == "none left (cart/cart_test.go:9)"


def test_one_message_from_two_places_is_two_causes(junit):
    trace = "<failure>TypeError: x is not a function\n    at f (/ci/{}/cart.js:2:5)</failure>"
    run = junit(suite(case("a", trace.format("one")), case("b", trace.format("two"))))
    assert [c["where"] for c in run.report["causes"]] == ["/ci/one/cart.js:2", "/ci/two/cart.js:2"]


@pytest.mark.parametrize("failure", [RESET, '<error type="TypeError" message="x is undefined"/>'])
def test_one_cause_on_fifty_shards_is_one_row(junit, failure):
    run = junit(*(suite(case(f"t{n}", failure), case("fine")) for n in range(50)))
    assert "50 failing from 1 cause" in run.printed
    assert (run.root.get("tests"), run.report["counts"]["tests"]) == ("100", 100)


def test_a_pass_in_one_file_does_not_overwrite_a_failure_in_another(junit):
    run = junit(suite(case("a")), suite(case("a", RESET)), suite(case("a")))
    failed = [found.find("failure") is not None for found in run.root.iter("testcase")]
    assert (run.status, failed) == (1, [False, True, False])


def test_a_file_that_is_named_twice_counts_once(junit):
    assert junit(SAMPLES / "jest.xml", SAMPLES / "jest.xml").report["counts"]["tests"] == 6


def test_output_decides_only_where_the_failure_itself_says_nothing(junit):
    logged = "<system-err>Error: read ECONNRESET</system-err>"
    run = junit(
        suite(
            case("mute", f'<failure message="Failed"/>{logged}'),
            case("bug", f'<failure message="the basket is upside down"/>{logged}'),
        )
    )
    assert [run.properties(name)["category"] for name in ("mute", "bug")] == [
        *("TRANSIENT", "VALIDATION")
    ]


def test_the_users_rules_apply(junit):
    Path("triage.yaml").write_text("rules: [{id: mine, category: permanent, message: reset}]")
    assert junit(suite(case("a", RESET))).properties("a")["rule"] == "mine"


SHARDED = """
import pytest

calls = []

@pytest.mark.parametrize("shard", ["one", "two"])
class TestShop:
    def test_down(self, shard):
        raise ConnectionRefusedError(111, "Connection refused")

    @pytest.mark.triage(category="permanent")
    def test_marked(self, shard):
        raise ValueError("only the marker makes this permanent")

    def test_import(self, shard):
        Decimal(1)

def test_one_recovers():
    calls.append(1)
    if len(calls) == 1:
        raise ConnectionResetError(104, "Connection reset by peer")
"""


@pytest.fixture
def shards(pytester):
    def shards(*flags):
        source = pytester.makepyfile(test_shop=SHARDED)
        for shard in ("one", "two"):
            pytester.runpytest("-k", shard, f"--junitxml={shard}.xml", *flags)
        # The job that merges often has no checkout.
        source.unlink()
        return Path("one.xml"), Path("two.xml")

    return shards


def test_jest_and_sharded_pytest_become_one_report_with_the_verdicts_kept(junit, shards):
    one, two = shards("--triage", "--triage-delay=0")
    run = junit(one, two, SAMPLES / "jest.xml")
    assert "1 recovered, 10 still failing from 6 causes" in run.printed
    for old in ET.parse(two).iter("testcase"):
        before = {
            p.get("name").removeprefix("triage."): p.get("value") for p in old.iter("property")
        }
        after = run.properties(old.get("name"))
        for key in ("id", "category", "rule", "evidence", "cause", "attempts", "fix_plan"):
            assert after.get(key) == before.get(key)
        assert ("escalation" in after) == ("escalation" in before)
    assert "automatic: yes" in run.properties("test_import[two]")["fix_plan"]
    assert run.xml.count(b"--- triage ---") == 10
    assert junit(run.xml) == run


def test_strict_shards_keep_their_verdicts_too(junit, shards):
    Path("triage.yaml").write_text("junit: {strict: true}")
    run = junit(*shards("--triage", "--triage-delay=0"))
    assert run.report["counts"]["categories"]["PERMANENT"] == 2
    assert run.root.find(".//testcase/properties") is None


def test_a_plain_pytest_file_gets_node_ids_and_commands(junit, shards):
    causes = junit(*shards()).report["causes"]
    assert [len(cause["tests"]) for cause in causes] == [2, 2, 2, 1]
    assert causes[2]["command"] == "pytest 'test_shop.py::TestShop::test_down[one]'"
    assert causes[2]["tests"][0]["stop"] == "not-run-here"


@pytest.mark.parametrize(
    "record", ["", "[]", '{"record": {"nodeid": 1, "attempts": [{}]}}', "[" * 5000], ids=len
)
def test_the_readable_properties_stand_in_for_a_damaged_record(junit, record):
    given = {"category": "Permanent", "rule": "mine", "attempts": "3", "cause": "c1"}
    pairs = {**given, "fix_plan": "call the bank", "record": record}.items()
    inside = "".join(f"<property name='triage.{k}' value='{v}'/>" for k, v in pairs)
    found = junit(suite(case("a", f"<properties>{inside}</properties>{RESET}"))).properties("a")
    assert {key: found[key] for key in given} == {**given, "category": "PERMANENT"}
    assert "call the bank" not in found.get("fix_plan", "")


CASES = (case("später", RESET, "1234.5"), case("b"), case("c", "<skipped/>"))
COUNTS = ' tests="3" failures="1" errors="0" skipped="1"'
CLEAN = f"<testsuites>{suite(*CASES, attributes=COUNTS)}</testsuites>"
FORMS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": ('<?xml version="1.0" encoding="UTF-8"?>' + CLEAN).encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "said to be utf-16": '<?xml version="1.0" encoding="utf-16"?>' + CLEAN,
    "latin-1": ("<?xml version='1.0' encoding='ISO-8859-1'?>" + CLEAN).encode("latin-1"),
    "blank first line": '\n<?xml version="1.0"?><!DOCTYPE testsuites>' + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare suite": suite(*CASES, attributes=COUNTS),
    "missing counts": CLEAN.replace(COUNTS, ""),
    "wrong counts": CLEAN.replace('tests="3"', 'tests="many"'),
    "letter case": CLEAN.replace("testcase", "TestCase").replace("<failure", "<Failure"),
    "1,234.5": CLEAN.replace("1234.5", "1,234.5"),
    "1.234,5": CLEAN.replace("1234.5", "1.234,5"),
    "1234,5": CLEAN.replace("1234.5", "1234,5"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_means_the_same_however_it_was_saved(junit, form):
    run, clean = junit(FORMS[form]), junit(CLEAN)
    assert (run.status, run.printed, run.report) == (1, clean.printed, clean.report)
    assert ET.canonicalize(run.xml.decode()) == ET.canonicalize(clean.xml.decode())


@pytest.mark.parametrize(
    "content",
    [
        suite(suite(CASES[0]), *CASES[1:]),
        f"<testsuites>{''.join(CASES)}</testsuites>",
        f"<testsuites>{CLEAN}</testsuites>",
        CLEAN.replace("<testsuites>", '<testsuites xmlns="urn:junit">'),
    ],
    ids=["nested suites", "no suite", "nested roots", "namespace"],
)
def test_testcases_are_found_and_counted_in_any_layout(junit, content):
    run = junit(content)
    assert run.report == junit(CLEAN).report
    assert [run.root[0].get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]


def test_an_error_of_the_suite_itself_is_a_failure(junit):
    run = junit(suite('<error message="Connection reset"/>'))
    assert (run.status, run.properties("shop")["category"]) == (1, "TRANSIENT")


GO = '<properties><property name="go.version" value="go1.23"/></properties>'


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (suite(case("a"), attributes=' failures="1"'), "shop counts failures=1"),
        (f'<testsuites errors="2">{suite(GO, case("a"))}</testsuites>', "a build error"),
        (suite(case("a", f"<failures>{RESET}</failures>")), "Connection reset"),
        (suite('<testcase name="a" status="failed"/>'), "its status is 'failed'"),
    ],
    ids=["counted", "gotestsum", "wrapped", "status"],
)
def test_a_failure_that_no_testcase_shows_is_never_green(junit, content, told):
    run = junit(content, suite(case("fine")))
    assert run.status == 1
    assert told in json.dumps(run.report)
    assert {"a", "fine"} <= {found.get("name") for found in run.root.iter("testcase")}
    assert junit(run.xml) == run


def test_a_missing_shard_fails_the_run_and_the_merged_file(junit):
    one, two = (suite(case(name)).replace('"shop">', '"pytest">') for name in "ab")
    whole = junit(one, two, flags=["--shards=2"])
    assert (whole.status, whole.report["notes"]) == (0, [])
    assert junit(whole.xml, flags=["--shards=2"]).status == 0
    assert "Found 2 shards, but --shards says 1" in junit(one, two, flags=["--shards=1"]).printed
    for inputs in ([one], [one, one], [one, Path("gone.xml")], [SAMPLES / "vitest.xml"]):
        run = junit(*inputs, flags=["--shards=2"])
        assert run.status == 1
        assert "no results from 1 of 2 shards" in [c["summary"] for c in run.report["causes"]]
    short = junit(one, flags=["--shards=2"])
    assert junit(short.xml).status == 1
    assert junit(short.xml, flags=["--shards=2"]).report["counts"]["failing"] == 1
    with pytest.raises(SystemExit):
        junit(one, flags=["--shards=0"])


def test_a_shard_that_was_cut_short_is_not_green(junit):
    run = junit(suite(case("a")), write.render(Report(unfinished=True)))
    assert (run.status, run.report["result"]) == (1, "failed")
    assert run.report["notes"] == ["in1.xml is from a run that did not finish."]
    assert junit(run.xml) == run


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("red", ["status", "damaged", "interrupted"])
def test_a_red_file_with_no_failing_testcase_stays_red_through_every_merge(junit, red, strict):
    Path("triage.yaml").write_text(f"junit: {{strict: {strict}}}")
    passed = RunResults(passed={"t.py::test_a"}, orders={"": ["t.py::test_a"]})
    exited = write.render(Report(status=1), passed)
    merged = {
        "status": exited,
        "damaged": exited.replace('"triage.run" value="', '"triage.run" value="AAAA'),
        "interrupted": SAMPLES / "release-5330279" / "interrupted.xml",
    }[red]
    for number in range(3):
        run = junit(suite(case(f"fine{number}")), merged)
        assert (run.status, run.report["result"]) == (1, "failed")
        [note] = (note for note in run.report["notes"] if "in0" not in note and ".xml" in note)
        assert ("did not finish" if red == "interrupted" else "none of its testcases") in note
        merged = run.xml


def test_a_folder_stands_for_the_files_in_it(junit):
    assert junit(SAMPLES / "release-e94e774", flags=["--shards=2"]).report["counts"]["tests"] == 6


def test_a_file_without_tests_gets_a_note(junit):
    [note] = junit(suite()).report["notes"]
    assert note.startswith("in0.xml holds no test")


@pytest.mark.parametrize("name", ["pytest", "strict"])
def test_a_file_of_the_first_release_keeps_its_verdicts_and_plans(junit, name):
    run = junit(SAMPLES / "release-e94e774" / f"{name}.xml")
    assert run.properties("test_marked")["category"] == "PERMANENT"
    assert "automatic: yes" in run.properties("test_import")["fix_plan"]
    assert run.xml.count(b"--- triage ---") == 2
    assert junit(run.xml) == run


def private_values(xml):
    """Unpack what a file keeps compressed."""
    names = ("triage.run", "triage.records")
    packed = [p.get("value") for p in ET.fromstring(xml).iter("property") if p.get("name") in names]
    return "".join(zlib.decompress(base64.b64decode(value)).decode() for value in packed)


@pytest.mark.parametrize("name", ["pytest", "strict"])
def test_a_file_of_5330279_merges_whole_and_loses_only_its_secret(junit, name):
    sample = SAMPLES / "release-5330279" / f"{name}.xml"
    assert "hunter2" in private_values(sample.read_bytes())
    run = junit(sample)
    assert "1 recovered, 4 still failing from 4 causes" in run.printed
    assert run.report["counts"]["tests"] == 8
    assert run.properties("test_marked")["category"] == "PERMANENT"
    assert "automatic: yes" in run.properties("test_import")["fix_plan"]
    [suspect] = json.loads(run.properties("test_total")["suspects"])
    assert (suspect["path"], suspect["line"]) == ("prices.py", 2)

    everything = run.printed + run.xml.decode() + json.dumps(run.report) + private_values(run.xml)
    assert "hunter2" not in everything
    nodeid = "tests/test_shop.py::test_login_fails[password=hunter2]"
    concealed = Masker({}).nodeid(nodeid)
    assert run.properties(concealed.partition("::")[2])["id"] == digest(nodeid)
    # The saved record was found, although the testcase's name has changed.
    assert private_values(run.xml).count('"rootdir":"/builds/shop"') == 1
    [cause] = (c for c in run.report["causes"] if c["tests"][0]["nodeid"] == concealed)
    assert cause["where"] == "tests/test_shop.py:21"
    assert junit(run.xml) == run


def test_one_secret_name_in_two_classes_stays_two_tests(junit):
    name = "logs in[password=hunter2]"
    cases = [case(name, RESET).replace('"shop"', f'"{owner}"') for owner in ("a", "b", name)]
    run = junit(suite(*cases))
    ids = [p.get("value") for p in run.root.iter("property") if p.get("name") == "triage.id"]
    assert ids == [digest(nodeid) for nodeid in (f"a::{name}", f"b::{name}", name)]
    assert "hunter2" not in run.printed + run.xml.decode() + private_values(run.xml)
    assert junit(run.xml) == run


def test_one_suspect_is_one_cause_across_shards_with_its_owners_and_hidden_errors(junit, tmp_path):
    (tmp_path / "CODEOWNERS").write_text("prices.py @shop/prices")
    suspect = Suspect("code", "prices.py", 41, diff=("+ if n > 10:",), reason="it ran it")
    hidden = (HiddenError("a thread", "KeyError: 'vat'"),)
    files = []
    for error in ("TypeError", "ValueError"):
        verdict = Verdict(ErrorType.VALIDATION, "unrecognised", "", error, "Mend it.", error)
        failure = Failure("call", verdict, (Frame(f"{error}.py", 1),), hidden=hidden)
        record = Record(f"test_a.py::test_{error}", (Attempt((failure,)),))
        results = RunResults(records=[record], suspects={record.nodeid: [suspect]})
        report = Recorder(tmp_path, None).record(results)
        files.append(write.render(report))
    run = junit(*files)
    [cause] = run.report["causes"]
    assert (cause["where"], cause["owners"]) == ("prices.py:41", ["@shop/prices"])
    assert "in one shard, it ran it" in cause["summary"]
    assert "KeyError: 'vat'" in run.printed
    for name in ("test_TypeError", "test_ValueError"):
        [found] = json.loads(run.properties(name)["suspects"])
        assert (found["kind"], found["path"], found["line"]) == ("code", "prices.py", 41)
        assert run.properties(name)["owners"] == "@shop/prices"
    assert junit(run.xml) == run


def test_a_quarantined_failure_stays_a_skip_with_its_failure(junit):
    verdict = Verdict(ErrorType.VALIDATION, "assertion", "", "tails", "", "AssertionError", "tails")
    attempts = (Attempt((Failure("call", verdict, text="the traceback"),)),)
    record = Record("t.py::test_coin", attempts, quarantine=Quarantine("*", "2030-01-01", "ops"))
    run = junit(write.render(Report(quarantined=(record,))))
    assert (run.status, run.properties("test_coin")["outcome"]) == (0, "quarantined")
    assert [run.root[0].get(key) for key in ("failures", "skipped")] == ["0", "1"]
    [skip] = run.root.iter("skipped")
    assert skip.get("message") == "quarantined until 2030-01-01 (ops): AssertionError: tails"
    assert skip.text == "the traceback"
    assert "1 quarantined" in run.printed


def test_it_exits_0_when_nothing_is_left_failing(junit):
    run = junit(suite(case("a", RESET.replace("failure", "flakyFailure")), case("b")))
    assert (run.status, run.report["result"]) == (0, "success")


BAD = [
    ("", "1: the file is empty"),
    (CLEAN.partition("<skipped")[0], "4: the file is truncated: it ends inside <testcase>"),
    (CLEAN.replace("</testsuite>", ""), "5: not valid XML at column 3: mismatched tag"),
    (CLEAN + CLEAN, "5: not valid XML"),
    ("\n<coverage/>", "2: not JUnit: the root is <coverage>"),
    (CLEAN.replace("<failure", "<failur"), "2: unknown element <failur>; did you mean <failure>?"),
    ('<?xml version="1.0" encoding="rot13"?><a/>', "1: unknown encoding 'rot13'"),
    ('\n<!DOCTYPE a [<!ENTITY b "c">]>' + CLEAN, "2: entity declarations"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><testsuites/>'.encode("utf-16"), "1: entity declarations"),
    ("<testsuite>" * 100_000, "1: elements are nested deeper than the limit of 100"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_file_is_refused_with_its_line_and_the_output_is_left(junit, content, message):
    run = junit(CLEAN, content)
    assert (run.status, run.xml) == (2, b"as it was")
    assert run.printed.startswith(f"error-triage: in1.xml:{message}")


def test_a_missing_or_oversized_file_is_refused(junit):
    assert "gone.xml: cannot read the file" in junit(Path("gone.xml")).printed
    with Path("huge.xml").open("wb") as file:
        file.truncate((read.MAX_MEBIBYTES << 20) + 1)
    assert "huge.xml: the file is larger than the limit" in junit(Path("huge.xml")).printed


def test_without_an_output_no_file_changes(pytester, capsys):
    path = pytester.makefile(".xml", results=CLEAN)
    assert main(["junit", "results.xml"]) == 1
    assert "1 failing from 1 cause" in capsys.readouterr().out
    assert [*pytester.path.iterdir()] == [path]
    assert path.read_text(encoding="utf-8") == CLEAN


def test_an_output_that_cannot_be_written_is_a_usage_error(pytester, capsys):
    assert main(["junit", str(SAMPLES / "jest.xml"), "-o", "."]) == 2
    assert "cannot write the file" in capsys.readouterr().err


def test_text_stays_text_and_secrets_are_masked_everywhere(junit, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tulip-4417")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    words = "[/bold] &#27;[2J &lt;img src=x> ]]&gt; &#10;::error::forged"
    failure = f'<failure message="tulip-4417 {words}">x://app:s3cr3t@db {words}</failure>'
    run = junit(suite(case(words, f"{failure}<system-out>tulip-4417</system-out>")))
    summary = Path("summary.md").read_text()
    everything = run.printed + run.xml.decode() + json.dumps(run.report) + summary
    assert not re.search("tulip-4417|s3cr3t|\x1b", everything)
    assert len(re.findall(r"(?m)^\s*::", run.printed)) == 1
    assert "[/bold]" in run.printed
    assert "&lt;img" in summary


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
@given(
    start=st.integers(0, 350),
    cut=st.integers(0, 12),
    noise=st.binary(max_size=4) | st.text('<>/&#;"=x1 ,.:\0', max_size=6).map(str.encode),
)
def test_a_damaged_file_is_refused_or_gives_a_stable_result(junit, start, cut, noise):
    data = CLEAN.encode()
    run = junit(data[:start] + noise + data[start + cut :])
    if run.status == 2:
        assert re.match(r"error-triage: in0\.xml:\d+: ", run.printed)
    else:
        assert junit(run.xml).xml == run.xml
