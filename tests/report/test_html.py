"""What the page holds, read without a browser. tests/web/browser shows how it behaves."""

import re
import sys
from html.parser import HTMLParser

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
from pytest_error_triage.report import html
from pytest_error_triage.report.html_traceback import highlight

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
            Suspect("code", text, 3, diff=(f"-{text}", f"+{text}"), reason=text),
            Suspect("dependency", name=text, was=text, now=text),
        ),
        owners=(text,),
    )
    recovered = Record(f"r{text}", (failed, Attempt()))
    quarantined = Record(f"q{text}", (failed,), quarantine=Quarantine(text, text, text, text))
    run = RunIdentity(text, 0, text, text, python=text)
    return Report((cause,), (recovered,), 9, (text,), (quarantined,), run, None, text, text)


def cause_of(name, **fields):
    verdict = Verdict(ErrorType.VALIDATION, "assertion", "", f"{name} broke", "")
    record = Record(f"test_{name}", (Attempt((Failure("call", verdict),)),))
    return Cause(name, verdict.category, "a.py:1", verdict.cause, (record,), "", **fields)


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
        Page(html.render(Report((cause_of("a", suspects=(one,)),)))).text
        for one in (suspect, suspect._replace(likely=False), suspect._replace(proven=True))
    )
    assert "Likely the change at prices.py:41" in likely
    assert "error-triage blame" in likely
    assert "likely" not in possibly.lower()
    assert "-a >= 10\n+a > 10" in likely
    assert "proven" not in likely.lower()
    assert "Proven: the change at prices.py:41" in proven


def test_flaky_tests_are_ranked_by_rate_even_if_they_passed_in_this_run():
    histories = {"rare": History((), 1, 10), "often": History((), 3, 4), "broken": History()}
    text = Page(html.render(Report(tests=3), histories)).text
    assert re.findall(r"(\w+)\s+(\d+%) (\d+ of \d+)", text) == [
        ("often", "75%", "3 of 4"),
        ("rare", "10%", "1 of 10"),
    ]
    assert "success: nothing is failing" in text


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
