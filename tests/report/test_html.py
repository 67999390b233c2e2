"""What the page holds, read without a browser. tests/web/browser shows how it behaves."""

import re
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_error_triage.model import (
    Attempt,
    Cause,
    ErrorType,
    Escalation,
    Failure,
    Frame,
    HiddenError,
    History,
    Quarantine,
    Record,
    Report,
    RunIdentity,
    Step,
    Suspect,
    Verdict,
)
from pytest_error_triage.model.environments import Environments
from pytest_error_triage.model.report import Moves
from pytest_error_triage.plan.suspected import with_suspects
from pytest_error_triage.report import html
from pytest_error_triage.report.html_traceback import highlight, traceback_of

PIECES = (
    *("<script>", "</script>", "</pre>", "<!--", "<img src=x onerror=a>", '"', "'", "&amp;"),
    *("{{ 7 * 7 }}", "\nE ", "\n> ", "\n    ", "def f(", "'''", "# ", "a.py:1: ", "a", " "),
)
markup = st.lists(st.sampled_from(PIECES), min_size=1).map("".join)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)


class Page(HTMLParser):
    """The tags of a page, and the text that a reader sees."""

    def __init__(self, source):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(source)
        self.close()
        self.text = "".join(self._pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem:
            self._pieces.append(data)

    @property
    def shape(self):
        return [(tag, sorted(attributes)) for tag, attributes in self.tags if tag != "span"]


def report_of(text):
    """Put a text into every field that the page shows."""
    verdict = Verdict(ErrorType.PERMANENT, text, text, text, text, text, text)
    frame = Frame(text, 3, text)
    hidden = (HiddenError(text, text, frame),)
    failed = Attempt(
        (Failure("call", verdict, (frame,), text, text, text, hidden, text),), note=text
    )
    record = Record(text, (failed, failed), history=History(("passed",), 1, 2), output=text)
    cause = Cause(
        *("c1", verdict.category, text, text, (record,), text, Step(text)),
        escalation=Escalation(verdict.category, 1, text, (text,), text, (text,)),
        age=text,
        suspects=(
            Suspect(
                "code",
                text,
                3,
                diff=(f"-{text}", f"+{text}"),
                reason=text,
                commit=text,
                author=text,
            ),
            Suspect("dependency", name=text, was=text, now=text),
        ),
        owners=(text,),
        origin="environment",
        not_tried=(text,),
        environments=Environments((text,), (text,), (text,)),
    )
    recovered = Record(f"r{text}", (failed, Attempt()))
    quarantined = Record(f"q{text}", (failed,), quarantine=Quarantine(text, text, text, text))
    run = RunIdentity(text, 0, text, text, python=text)
    return Report((cause,), (recovered,), 9, (text,), (quarantined,), run, None, text, text)


def cause_of(name, **fields):
    verdict = Verdict(ErrorType.VALIDATION, "assertion", "", f"{name} broke", "")
    record = Record(f"test_{name}", (Attempt((Failure("call", verdict),)),))
    return Cause(name, verdict.category, "a.py:1", verdict.cause, (record,), "", **fields)


def words_of(cause):
    return " ".join(Page(html.render(Report((cause,)))).text.split())


@quick
@given(markup.filter(str.strip))
@example("".join(PIECES))
def test_no_text_can_add_an_element_or_an_attribute(text):
    assert Page(html.render(report_of(text))).shape == Page(html.render(report_of("a"))).shape


@quick
@given(markup, st.booleans())
def test_highlighting_changes_no_character(text, python):
    traceback = f"start{text}end"
    page = Page(highlight(traceback, python))
    assert page.text == traceback + "\n"
    assert {tag for tag, _ in page.tags} <= {"span"}


def test_control_characters_are_spelled_out():
    text = Page(html.render(report_of("\x1b[31mred\x00\u202e\ud800"))).text
    assert r"red\x00\u202e\ud800" in text
    assert not set(text) & set("\x1b\x00\u202e\ud800")


def test_a_traceback_marks_its_failing_line_its_error_and_its_source():
    marked = highlight("def test_it():\n>       assert total == 3\nE       assert 2 == 3", True)
    assert '<span class="keyword">def</span>' in marked
    assert '<span class="failing">&gt;' in marked
    assert '<span class="error">E       assert 2 == 3' in marked


def test_the_page_refers_to_no_other_file():
    source = html.render(report_of("a"))
    links = [found.get("href") or found.get("src") for _, found in Page(source).tags]
    assert {link[0] for link in links if link and not link.startswith("data:")} == {"#"}
    assert not re.search(r"url\(|@import", source)


def test_new_causes_come_first_and_keep_the_numbers_of_the_other_views():
    report = Report((cause_of("old", new=0), cause_of("fresh", new=1)))
    headings = re.findall(r"\d \w+ broke", Page(html.render(report)).text)
    assert headings[-2:] == ["2 fresh broke", "1 old broke"]


def test_a_suspect_is_called_no_more_certain_than_it_is():
    suspect = Suspect("code", "prices.py", 41, diff=("-a >= 10", "+a > 10"))
    likely, possibly, proven = (
        words_of(with_suspects(cause_of("a", origin=origin), (one,)))
        for one, origin in (
            (suspect, "change"),
            (suspect._replace(likely=False), None),
            (suspect._replace(proven=True, commit="9c1e7d2f00d", author="Ada"), "change"),
        )
    )
    assert "likely origin: a change" in likely
    assert "-a >= 10 +a > 10" in likely
    assert "proven" not in likely.lower()
    assert "likely" not in possibly.lower() + proven.lower()
    assert "proven this change · commit 9c1e7d2 by Ada" in proven


def test_an_upgrade_is_named_once():
    upgrade = Suspect("dependency", name="numpy", was="1.26", now="2.1", reason="it raised")
    words = words_of(with_suspects(cause_of("a"), (upgrade,)))
    answer = words.partition("Any owner")[2].split("1 a broke")[-1]
    assert answer.count("numpy 1.26 → 2.1") == answer.count("it raised") == 1


def test_a_cause_says_where_it_fails_and_what_could_not_be_shown():
    where = Environments(("py310",), ("py312",), ("numpy 1.26 (not 2.1)",))
    words = words_of(cause_of("a", environments=where, not_tried=("the build failed",)))
    assert "Where Fails on py310; passes on py312 It fails with numpy 1.26 (not 2.1)" in words
    assert "Not proven The build failed." in words
    assert "also fails at the base" in words_of(cause_of("a", origin="base"))
    assert not re.search("Where|fails with|Not proven|origin", words_of(cause_of("a")))


def test_a_test_that_failed_in_two_environments_has_a_labelled_row_for_each():
    one, other = cause_of("a"), cause_of("b")
    rows = [one.records[0]._replace(environment=name) for name in ("py310", "py312")]
    alone = other.records[0]._replace(environment="py313")
    causes = (one._replace(records=rows[:1]), other._replace(records=(rows[1], alone)))
    page = Page(html.render(Report(causes)))
    ids = [found["id"] for _, found in page.tags if "id" in found]
    assert len(ids) == len(set(ids))
    assert re.findall(r"test_\w py\d+", page.text) == ["test_a py310", "test_a py312"]


def test_a_green_run_says_what_was_fixed_and_what_was_only_silenced():
    moves = Moves(fixed=("test_a",), silenced=("test_b",), edits=("test_b was deleted",))
    text = Page(html.render(Report(tests=1, since_last=moves))).text
    assert "Since the last run: 1 fixed, 1 silenced." in text
    assert "test_b was deleted." in text
    assert "Nothing to do" not in text


@pytest.mark.parametrize("ending", [{"unfinished": True}, {"status": 5}], ids=str)
def test_a_run_that_ended_badly_without_a_failure_is_no_success(ending):
    text = Page(html.render(Report(tests=1, **ending))).text
    assert re.search("The run (did not finish|failed)", text)
    assert not re.search("nothing (to do|failed|is failing)", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("text", "is_whole"),
    [
        ("shop/cart.py:31: KeyError", True),
        ('  File "C:\\work\\shop\\cart.py", line 31, in total', True),
        ("E   KeyError: 'price'", False),
        ("E   OSError: cannot read cart.py", False),
    ],
)
def test_the_frames_are_added_to_a_traceback_that_names_none(text, is_whole):
    frames = (Frame("test_cart.py", 7, "test_it"), Frame("shop/cart.py", 31, "total"))
    failure = cause_of("a").records[0].failure._replace(frames=frames, text=text)
    places = "" if is_whole else "test_cart.py:7: in test_it\nshop/cart.py:31: in total\n"
    assert traceback_of(failure) == places + text


def test_flaky_tests_are_ranked_by_rate_even_if_they_passed_in_this_run():
    histories = {"rare": History((), 1, 10), "often": History((), 3, 4), "broken": History()}
    text = Page(html.render(Report(tests=3), histories)).text
    assert re.findall(r"(\w+)\s+(\d+%) (\d+ of \d+)", text) == [
        ("often", "75%", "3 of 4"),
        ("rare", "10%", "1 of 10"),
    ]
    assert "error-triage diagnose often" in text
    assert "Nothing to do" in text


def test_pytest_and_each_command_write_the_page(pytester, triaged, error_triage, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2-hunter2")
    pytester.makepyfile(
        test_it="""
        import os

        def test_total():
            print("paying with", os.environ["SHOP_API_KEY"])
            raise ValueError("no <b>total</b>")
        """
    )
    triaged("--triage-report=pytest.html", "--junitxml=junit.xml")
    error_triage("report", "--report=report.html")
    error_triage("junit", "junit.xml", "--report=junit.html")
    command = (sys.executable, "-c", "raise ValueError('no <b>total</b>')")
    error_triage("run", "--report=run.html", "--", *command)
    texts = {path.stem: Page(path.read_text("utf-8")).text for path in pytester.path.glob("*.html")}
    assert sorted(texts) == ["junit", "pytest", "report", "run"]
    for text in texts.values():
        assert "ValueError: no <b>total</b>" in text
        assert "hunter2" not in text
    assert "paying with ***" in texts["pytest"]
    assert "paying with ***" in texts["report"]
