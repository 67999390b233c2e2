"""The Markdown, the JSON, and what GitHub Actions shows."""

import json
import os
import stat
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_error_triage.model import (
    Attempt,
    Cause,
    ErrorType,
    Escalation,
    Failure,
    Frame,
    Record,
    Report,
    Step,
    Verdict,
)
from pytest_error_triage.report import github, markdown
from pytest_error_triage.report.files import write_report
from pytest_error_triage.system.files import replace_file
from pytest_error_triage.text.phrases import one_line

ON_GITHUB = {"GITHUB_ACTIONS": "true"}
PIECES = (
    *("|", "`", "```", "\n", "\r", "\\", "*", "_", "~~", "# ", "1. ", "- ", "---", "a", " ", "%0A"),
    *(
        "<b>",
        "</code>",
        "<!--",
        "&amp;",
        "[a](b)",
        "![a](b)",
        "\x1b[2J",
        "\ud800",
        "::error::",
        ",",
    ),
)
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join)
quick = settings(derandomize=True, deadline=None, database=None)


def report_of(text, path="shop/cart.py"):
    verdict = Verdict(ErrorType.PERMANENT, "rule", text, text, text, "Error", text)
    failed = Attempt((Failure("call", verdict, (Frame(path, 31),)),))
    escalation = Escalation(verdict.category, 1, text, (text,), text, (text,))
    records = (Record(text, (failed,)),)
    cause = Cause("id", verdict.category, text, text, records, text, Step(text), escalation)
    return Report((cause,), (Record(text, (failed, Attempt())),), 9, (text,))


def parsed(report):
    return MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.render(report))


def shape(report):
    tokens = parsed(report)
    inline = (child for token in tokens for child in token.children or ())
    # A command is a code span, or else a <code> element around escaped text.
    ours = ("<code>", "</code>")
    marks = [
        c.type for c in inline if c.type not in ("text", "code_inline") and c.content not in ours
    ]
    return [token.type for token in tokens], marks


@quick
@given(hostile.filter(one_line))
@example("1. a")
@example("a\\|b")
def test_no_text_can_change_the_markdowns_structure(text):
    assert shape(report_of(text)) == shape(report_of("plain"))


@quick
@given(hostile.filter(one_line))
def test_a_cell_of_the_markdown_reads_as_the_text_itself(text):
    inlines = (token.children for token in parsed(report_of(text)) if token.children)
    cells = ["".join(child.content for child in children) for children in inlines]
    assert cells[cells.index("PERMANENT") + 3] == one_line(text, 1000)


def test_the_markdown_has_every_section_and_a_command_to_copy():
    text = markdown.render(report_of("pytest tests/test_cart.py::test_total"))
    for heading in ("Fix plan", "Escalation", "Failing tests", "Recovered"):
        assert f"\n### {heading}\n" in text
    assert "`pytest tests/test_cart.py::test_total`" in text


def test_a_bare_address_does_not_become_a_link():
    assert "http\\://www\\.example.com" in markdown.render(report_of("http://www.example.com"))


def annotations(report, root=Path("/builds/shop"), **environ):
    written = []
    github.publish(report, {**ON_GITHUB, **environ}, written.append, root)
    return "".join(written)


def test_a_cause_is_annotated_at_its_line_from_the_top_of_the_checkout():
    line = annotations(report_of("100% wrong"), GITHUB_WORKSPACE="/builds")
    assert line.startswith("::error file=shop/shop/cart.py,line=31,title=PERMANENT%3A 1 test::")
    assert "::100%25 wrong%0ANext: " in line


@quick
@given(hostile)
def test_no_text_can_add_an_annotation_or_a_property(text):
    [line] = annotations(report_of(text, path=text)).splitlines()
    properties = line.removeprefix("::error ").partition("::")[0]
    assert [pair.partition("=")[0] for pair in properties.split(",")] == ["file", "line", "title"]
    assert "\x1b" not in line


def test_nothing_is_published_off_github(tmp_path):
    written = []
    github.publish(report_of("wrong"), {}, written.append, tmp_path)
    assert written == []


@pytest.mark.parametrize("used", [10, github.SUMMARY_BYTES - 5000])
def test_the_summary_is_appended_to_and_stays_within_the_limit(tmp_path, used):
    summary = tmp_path / "summary"
    summary.write_text("x" * used)
    report = Report(report_of("誤り" * 50).causes * 3000)
    annotations(report, GITHUB_STEP_SUMMARY=str(summary))
    text = summary.read_text(encoding="utf-8")
    assert text.startswith("x" * used + "\n\n## Triage")
    assert "Left out for size" in text
    assert summary.stat().st_size <= github.SUMMARY_BYTES


def test_a_full_summary_is_left_as_it_is(tmp_path):
    summary = tmp_path / "summary"
    summary.write_text("x" * github.SUMMARY_BYTES)
    annotations(report_of("wrong"), GITHUB_STEP_SUMMARY=str(summary))
    assert summary.stat().st_size == github.SUMMARY_BYTES


@pytest.mark.parametrize("report", [Report(), report_of("wrong \ud800")], ids=["green", "red"])
def test_the_json_follows_its_schema(tmp_path, report):
    write_report(tmp_path / "new" / "report.JSON", report)
    document = json.loads((tmp_path / "new" / "report.JSON").read_text())
    schema = json.loads((files("pytest_error_triage.report") / "report.schema.json").read_text())
    # Closed for this test, so that a key which the schema does not describe is a failure.
    for described in (schema, *schema["$defs"].values()):
        described.setdefault("additionalProperties", False)
    jsonschema.validate(document, schema)
    assert (document["result"], len(document["causes"])) == (report.result, len(report.causes))


def test_a_report_of_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.md"):
        write_report(tmp_path / "report.pdf", Report())


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    replace_file(link, b"new")
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]
