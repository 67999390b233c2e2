"""`error-triage import`."""

import os
import shutil
import xml.etree.ElementTree as ET
import zipfile
from pathlib import Path

import pytest

from pytest_error_triage.junit import sources, write
from pytest_error_triage.model import (
    Attempt,
    Cause,
    EditedFile,
    ErrorType,
    Failure,
    Frame,
    HiddenError,
    Invocation,
    Record,
    Report,
    RunIdentity,
    Step,
    Suspect,
    Verdict,
)
from pytest_error_triage.store.store import Store

TEST = "tests/test_shop.py::TestCart::test_total[a::b.c]"


@pytest.fixture(autouse=True)
def project(pytester):
    pytester.makefile(".ini", pytest="[pytest]")


@pytest.fixture
def store(pytester):
    return Store(pytester.path / ".triage")


def plain_file(name, *, day=1, result="<failure>assert 1 == 2</failure>"):
    """Write what pytest writes without triage."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(
        f'<testsuites><testsuite name="pytest" timestamp="2024-03-{day:02}T10:00:00.5Z">'
        f'<testcase classname="tests.test_shop.TestCart" name="test_total[a::b.c]">{result}'
        "</testcase></testsuite></testsuites>"
    )
    return name


def test_a_run_arrives_with_its_node_ids_order_and_conditions(
    pytester, triaged, command, store, monkeypatch
):
    source = """
        import os, pytest

        def test_first(): pass

        def test_skipped(): pytest.skip()

        def test_zone():
            assert os.getenv("TZ") != "Pacific/Kiritimati" or os.path.exists("mended")
    """
    # No name in a JUnit file shows whether this dot is a slash.
    pytester.makepyfile(**{"v1.2/test_shop.py": source})
    with monkeypatch.context() as there:
        there.setenv("TZ", "Pacific/Kiritimati")
        triaged("--triage-state=off", "--junitxml=ci.xml", "--junit-prefix=linux", "-mnot slow")

    done = command("import", "ci.xml")
    assert done.ret == 0
    done.stdout.fnmatch_lines(["*1 failing from 1 cause*", "Imported 1 run; 1 open card."])
    tests = [f"v1.2/test_shop.py::test_{name}" for name in ("first", "skipped", "zone")]
    [card] = store.cards()
    assert (card.nodeid, store.order(card)) == (tests[2], tests)
    assert card.invocation.options == ("-mnot slow",)
    assert "def test_zone" in card.record.failure.text
    assert "--- triage ---" not in card.record.failure.text
    recent = {name: history.recent for name, history in store.histories(tests).items()}
    assert recent == dict(zip(tests, [("passed",), ("skipped",), ("failed",)], strict=True))

    assert command("retry", "--all").ret == 1
    Path("mended").touch()
    assert command("retry", "--all").ret == 0
    command("junit", "ci.xml", "-o", "merged.xml")
    command("import", "ci.xml", "merged.xml").stdout.fnmatch_lines(["Nothing new: 1 run *"])
    assert store.cards() == []


def test_a_plain_files_node_ids_are_found_on_the_disk(pytester, command, store):
    source = "class cart_tests:\n    def test_total(self):\n        assert 1 == 2"
    pytester.makepyfile(**{"api/v1.2/test_shop.py": source})
    flags = ("--junit-prefix=linux", "-ojunit_suite_name=shop", "-opython_classes=*_tests")
    pytester.runpytest("--junitxml=ci.xml", *flags)
    # pytest 8.0 gives the root no name.
    Path("ci.xml").write_text(Path("ci.xml").read_text().replace(' name="pytest tests"', ""))
    assert command("import", "ci.xml").ret == 0
    [card] = store.cards()
    assert card.command == "pytest api/v1.2/test_shop.py::cart_tests::test_total"


def test_a_plain_file_is_one_run_alone_or_merged(command, store):
    command("junit", plain_file("a.xml"), plain_file("b.xml", day=2), "-o", "merged.xml")
    done = command("import", "a.xml")
    done.stdout.fnmatch_lines(
        ["Not in *: tests/test_shop.py. Import where pytest has its rootdir."]
    )
    command("import", "merged.xml").stdout.fnmatch_lines(["Imported 1 run (1 more had been *"])
    assert [(card.nodeid, card.runs) for card in store.cards()] == [(TEST, 2)]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("later", "status"),
    [("", "resolved"), ("<skipped/>", "failed"), ("<failure>assert 1 == 3</failure>", "failed")],
)
def test_the_latest_run_decides_in_whatever_order_they_come(
    command, cards, together, later, status
):
    files = [plain_file("3.xml", day=3, result=later), plain_file("2.xml", day=2)]
    files.append(plain_file("1.xml", day=1, result=""))
    for some in [files] if together else [[name] for name in files]:
        assert command("import", *some).ret == 0
    assert list(cards("--all").values()) == [status]


def test_each_shards_card_has_its_own_command_and_the_shared_cause(command, store):
    failure = "<failure>ConnectionRefusedError: db.internal:5432 refused the connection</failure>"
    for name in "ab":
        text = Path(plain_file(f"{name}.xml", result=failure)).read_text()
        Path(f"{name}.xml").write_text(text.replace("a::b.c", name))
    command("import", "a.xml", "b.xml").stdout.fnmatch_lines(["*2 failing from 1 cause*"])
    assert len({card.cause for card in store.cards()}) == 1
    assert all(card.nodeid in card.command for card in store.cards())
    assert all(card.nodeid in card.escalation.command for card in store.cards())
    assert store.last_report().failing == 2


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_or_a_zip_may_hold_other_files(command, store, packed):
    plain_file("results/unit.xml")
    Path("results/coverage.xml").write_text('<!DOCTYPE coverage SYSTEM "c.dtd"><coverage/>')
    Path("results/._unit.xml").write_bytes(b"\0\5\26\7")
    Path("results/log.txt").write_text("<")
    done = command("import", shutil.make_archive("ci", "zip", "results") if packed else "results")
    done.stderr.fnmatch_lines(["*coverage.xml is not JUnit, and was passed over"])
    assert (done.ret, [card.nodeid for card in store.cards()]) == (0, [TEST])


def archive(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("bad.zip", "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return "bad.zip"


def cut(name):
    os.truncate(name, Path(name).stat().st_size // 2)
    return name


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cut(plain_file("bad.xml")), "bad.xml:1: the file is truncated*"),
        (lambda: "bad.xml", "bad.xml: cannot read the file*"),
        (lambda: archive({"in/a.xml": "<testsuite>"}), "bad.zip/in/a.xml:1: *truncated*"),
        (lambda: cut(archive({"a.xml": "<testsuite/>"})), "bad.zip: the archive is damaged*"),
        (lambda: archive({"a.xml": " " * (17 << 20)}), "bad.zip/a.xml: *limit of 500 to 1*"),
        (lambda: archive({f"{n}.xml": "" for n in range(4)}), "bad.zip: *limit of 3 files*"),
        (lambda: archive(dict.fromkeys(["a.xml", "b.xml"], " " * (11 << 20))), "*limit of 20 MiB*"),
        (
            lambda: archive({"a.xml": "<testsuite/>"}, zipfile.ZIP_BZIP2),
            "*not packed with deflate*",
        ),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_imported(command, monkeypatch, make, message):
    monkeypatch.setattr(sources, "MAX_MEMBERS", 3)
    monkeypatch.setattr(sources, "MAX_ARCHIVE_MEBIBYTES", 20)
    done = command("import", plain_file("good.xml"), make())
    assert done.ret == 2
    done.stderr.fnmatch_lines([f"error-triage: {message}"])
    assert not Path(".triage").exists()


def test_an_empty_folder_is_refused(command):
    Path("results").mkdir()
    done = command("import", "results")
    assert (done.ret, done.errlines) == (2, ["error-triage: no JUnit test results in results"])


def test_a_members_name_leads_nowhere(pytester, command, store):
    name = archive({"../escaped.xml": Path(plain_file("a.xml")).read_text()})
    assert (command("import", name).ret, len(store.cards())) == (0, 1)
    assert not (pytester.path.parent / "escaped.xml").exists()


def test_nothing_in_an_artifact_becomes_a_command_an_option_or_an_outside_path(
    pytester, command, store, tmp_path
):
    (tmp_path / "test_out.py").write_text("open('ran', 'w')")
    Path("link").symlink_to(tmp_path)
    outside = os.path.relpath(tmp_path / "test_out.py")
    verdict = Verdict(ErrorType.VALIDATION, "assertion", "", "wrong", "Mend it.")
    frames = (Frame("shop.py", 3), Frame(outside, 1), Frame(str(tmp_path / "test_out.py"), 1))
    hidden = (HiddenError("the log", "KeyError", frames[1]),)
    attempts = (Attempt((Failure("call", verdict, frames, hidden=hidden),)),)
    paths = (outside, frames[2].path, "link/test_out.py", "-pevil", "@options.txt")
    records = (
        Record("test_in.py::test_a", attempts, cause="c"),
        Record("touch ran", attempts, kind="command", cause="c"),
        *(Record(f"{path}::test_a", attempts, cause="c") for path in paths),
    )
    suspects = (
        Suspect("code", outside, 1),
        Suspect("dependency", name="--index-url=evil", was="1", now="2"),
        Suspect("code", "shop.py", 3, proven=True),
    )
    step = Step("Run `touch ran`", "low", automatic=True)
    report = Report(
        (Cause("c", verdict.category, "", "", records, "touch ran", step, suspects=suspects),),
        run=RunIdentity("r", 1e14, "--output=ran", "-x", (EditedFile(outside, "d"),)),
        invocation=Invocation(
            ("-pevil", "--basetemp=..", "--randomly-seed=4"), ("..",), "..", "/", config=outside
        ),
        base="--output=ran",
    )
    Path("ci.xml").write_text(write.render(report), encoding="utf-8")
    assert command("import", "ci.xml").ret == 0

    cards = store.cards()
    [card] = (card for card in cards if card.record.kind != "foreign")
    assert len(cards) == len(records)
    assert {other.command for other in cards} == {"", "pytest --randomly-seed=4 test_in.py::test_a"}
    assert card.invocation == Invocation(
        ("--randomly-seed=4",), rootdir=str(pytester.path), left_out=("-p", "--basetemp")
    )
    assert card.record.failure.frames == frames[:1]
    assert card.record.failure.hidden[0].where is None
    assert [(s.path, s.proven) for s in card.suspects] == [("shop.py", False)]
    assert "touch" not in card.step.text
    run = store.identity(card.run)
    assert (run.commit, run.branch, run.edits, store.last_report().base) == ("", "", (), "")
    assert command("retry", "--all").ret == 1
    assert not Path("ran").exists()


@pytest.mark.parametrize("value", ["", "AAAA", "eJwDAAAAAAE=", "é"])
def test_damaged_private_properties_leave_the_testcases_to_speak(command, store, value):
    command("junit", plain_file("a.xml"), "-o", "ci.xml")
    tree = ET.parse("ci.xml")
    tree.find(".//property[@name='triage.records']").set("value", value)
    ET.SubElement(tree.find("testsuite/properties"), "property", name="triage.run", value=value)
    tree.write("ci.xml")
    assert command("import", "ci.xml").ret == 0
    assert [card.nodeid for card in store.cards()] == [TEST]
