"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pytest_error_triage.cli.arguments import COMMANDS, parse
from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
MODULES = {"pytest": "pytest", "error-triage": "pytest_error_triage"}

#: Tests that lead into the branch of each hook that the manual shows.
FOR_EVERY_HOOK = """
    def load_v1():
        raise ValueError("use load_v2")

    def test_load():
        load_v1()

    def test_marked_as_retryable():
        error = AssertionError("busy")
        error.retryable = True
        raise error

    def test_prompt(triage):
        if len(triage.fit("word " * 400)) > 100:
            raise RuntimeError("prompt is too long: 500 tokens > 100 maximum")
"""
#: What each of those hooks then adds to the report or to the output.
EFFECTS = {
    "classify": "a classify hook says TRANSIENT",
    "compress": "1 passed",
    "repairs": "call load_v2 in test_it.py",
    "report": "VALIDATION 1 test_it.py:2 use load_v2",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def examples(language, pages=PAGES):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in sorted(pages)
        for number, block in enumerate(blocks(page, language), 1)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_example_runs(pytester, triaged, code):
    if "def pytest_" in code:
        pytester.makeconftest(code)
        pytester.makepyfile(test_it=FOR_EVERY_HOOK)
        result = triaged("--triage-report=out.json")
        assert "triage: warning" not in result.stdout.str()
        report = (pytester.path / "out.json").read_text(encoding="utf-8")
        hooks = re.findall(r"def pytest_error_triage_(\w+)", code)
        assert hooks
        for hook in hooks:
            assert EFFECTS[hook] in report + result.stdout.str(), hook
    elif "def test_" in code:
        pytester.makepyfile(test_it=code)
        assert triaged("--strict-markers").ret == 0
    else:
        assert pytester.runpython(pytester.makepyfile(example=code)).ret == 0


# tests/test_recipes.py runs the recipes of ci.md.
@pytest.mark.parametrize("text", examples("yaml", [p for p in PAGES if p.name != "ci.md"]))
def test_yaml_example_is_valid(tmp_path, text):
    keys = set(YAML(typ="safe").load(text))
    (tmp_path / "triage.yaml").write_text(text, encoding="utf-8")
    assert keys <= set(Settings._fields)
    load_settings(tmp_path)  # raises SettingsError for a wrong value


def test_the_tutorial_prints_what_it_shows(pytester, monkeypatch):
    shop = ROOT / "examples" / "shop"
    shutil.copytree(
        shop, pytester.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "sandbox")
    )
    monkeypatch.delenv("PAYMENT_KEY", raising=False)
    pytester.makeconftest(
        """
        from pytest_error_triage.retry.policy import Policy
        Policy.wait = lambda self, seconds: None
        """
    )
    assert pytester.run(sys.executable, "demo.py").ret == 0
    monkeypatch.chdir(pytester.path / "sandbox")
    session = "".join(blocks(ROOT / "docs" / "tutorial.md", "console"))
    steps = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", session)
    assert len(steps) == session.count("$ ")
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
            continue
        if program == "git":
            assert pytester.run(program, *arguments).ret == 0
            continue
        printed = pytester.run(sys.executable, "-m", MODULES[program], *arguments).stdout.str()
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        checker = doctest.OutputChecker()
        assert checker.check_output(shown, printed, flags), f"{command}\n{printed}"


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def sections_on(name):
    """Give the sections of the manual that name a command, in their text or their page's title."""
    found = []
    for page in PAGES:
        text = page.read_text("utf-8")
        title = text.partition("\n")[0]
        if page.name != "CHANGELOG.md":
            sections = re.split(r"(?m)^##+ ", text)
            found += [section for section in sections if re.search(name, f"{title}\n{section}")]
    return " ".join(found)


def sections_on_command(command):
    return sections_on(rf"(?:error-triage |`){command}\b")


def undocumented(help_text, manual):
    """List the options of a help text of which a part of the manual has no spelling."""
    known = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", manual))
    options = [line.strip().split("  ")[0] for line in re.findall(r"(?m)^  -.*", help_text)]
    assert options
    return [line for line in options if known.isdisjoint(re.findall(r"--?[a-z][\w-]*", line))]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_of_a_command_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    manual = sections_on_command(command)
    assert undocumented(capsys.readouterr().out, manual) == []


def test_a_flag_of_one_command_does_not_count_for_another():
    flag = "  --shards N  how many"
    assert undocumented(flag, sections_on_command("junit")) == []
    assert undocumented(flag, sections_on_command("retry")) == ["--shards N"]


def test_every_flag_of_the_plugin_is_in_the_manual(triaged):
    ours = triaged("--help").stdout.str().partition("error triage:\n")[2].partition("\n\n")[0]
    assert undocumented(ours, sections_on("--triage")) == []
