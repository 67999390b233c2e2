"""The shell steps of the recipes in docs/ci.md do what the page says."""

import json
import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pytest_error_triage.store.store import Store

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the recipes are for a POSIX shell")

PAGE = (Path(__file__).parents[1] / "docs" / "ci.md").read_text(encoding="utf-8")
SHARDS = ("unit", "integration")
MARK = "<!-- triage -->"

#: Stands in for `gh api` and `glab api`, with the comments of one pull request in a file.
SERVICE = r"""
import json, os, pathlib, subprocess, sys

_, command, address, *flags = sys.argv
assert command == "api"
value = dict(zip(flags, flags[1:]))
file = pathlib.Path(os.environ["COMMENTS"])
comments = json.loads(file.read_text())
if "-X" not in value:
    assert address == os.environ["LIST_ADDRESS"]
    subprocess.run(["jq", value.get("--jq", "."), file], check=True)
    sys.exit()
body = pathlib.Path(value["-F"].removeprefix("body=@")).read_text()
if value["-X"] == "POST":
    assert address == os.environ["LIST_ADDRESS"]
    comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
else:
    request, _, number = f"{value['-X']} {address}".rpartition("/")
    assert request == os.environ["EDIT_REQUEST"]
    comments[int(number)]["body"] = body
file.write_text(json.dumps(comments))
"""


def recipe(service):
    return re.search(rf"(?ms)^### {service}\n.*?^```\w+\n(.*?)^```", PAGE)[1]


GITHUB = YAML(typ="safe").load(recipe("GitHub Actions"))["jobs"]
GITLAB = YAML(typ="safe").load(recipe("GitLab"))


def github_steps(job):
    steps = [step.get("run") for step in GITHUB[job]["steps"] if "name" not in step]
    return [step for step in steps if step and not step.startswith("pip install")]


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def tools(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    for name, module in {"pytest": "pytest", "error-triage": "pytest_error_triage"}.items():
        program(folder / name, f'#!/bin/sh\nexec "{sys.executable}" -m {module} "$@"\n')
    (folder / "service.py").write_text(SERVICE)
    for name in ("gh", "glab"):
        program(folder / name, f'#!/bin/sh\nexec "{sys.executable}" "{folder}/service.py" "$@"\n')
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path))
    return folder


@pytest.fixture
def checkout(tmp_path, tools):
    def checkout(name):
        root = tmp_path / name
        for shard, total in zip(SHARDS, (1, 2), strict=True):
            (root / "tests" / shard).mkdir(parents=True)
            test = f"def test_total():\n    assert {total} == 2\n"
            (root / "tests" / shard / f"test_{shard}.py").write_text(test)
        (root / "pytest.ini").write_text("[pytest]\n")
        return root

    return checkout


def shell(script, folder, **variables):
    command = ["sh", "-ec", script]
    return subprocess.run(command, cwd=folder, env=os.environ | variables).returncode


def errors(path):
    return [error.get("message") for error in ET.parse(path).iter("error")]


@pytest.mark.parametrize(
    ("shards", "test", "report", "statuses"),
    [
        (
            GITHUB["test"]["strategy"]["matrix"]["shard"],
            github_steps("test"),
            github_steps("report"),
            [0, 1],
        ),
        (
            GITLAB["test"]["parallel"]["matrix"][0]["SHARD"],
            [GITLAB["test"]["script"]],
            [GITLAB["report"]["script"], *GITLAB["report"]["after_script"]],
            [1, 0],
        ),
    ],
    ids=["github", "gitlab"],
)
def test_the_report_job_keeps_one_history_and_misses_no_shard(
    checkout, shards, test, report, statuses
):
    here = checkout("report")
    for shard, status in zip(shards, (1, 0), strict=True):
        there = checkout(shard)
        assert [shell(step, there, SHARD=shard) for step in test] == [status]
        shutil.copytree(there / "results", here / "results", dirs_exist_ok=True)

    assert [shell(step, here) for step in report] == statuses
    assert "1 failing from 1 cause" in (here / "triage.md").read_text()
    tests = [f"tests/{shard}/test_{shard}.py::test_total" for shard in SHARDS]
    histories = Store(here / ".triage").histories(tests)
    assert [histories[name].recent for name in tests] == [("failed",), ("passed",)]

    (here / "results" / "unit.xml").unlink()
    assert shell(report[statuses.index(1)], here) == 1
    assert "no results from 1 of 2 shards" in (here / "triage.md").read_text()


def test_jenkins_shares_one_store_and_never_publishes_an_earlier_build(checkout, tools, tmp_path):
    found = re.findall(r"(?s)sh (?:'''(.*?)'''|'(.*?)')", recipe("Jenkins"))
    test, clean, _install, report = ("".join(groups) for groups in found)
    here = checkout("workspace")
    shutil.copytree(tools, here / ".venv" / "bin")
    assert [shell(test, here, SHARD=shard, BUILD_NUMBER="7") for shard in SHARDS] == [1, 0]
    assert shell(report, here) == 1
    assert len(list(ET.parse(here / "merged.xml").iter("testcase"))) == 2
    assert len(Store(tmp_path / "triage" / "shop").headings()) == 1

    # The next build fails before any test has run.
    assert shell(clean, here) == 0
    assert not (here / "merged.xml").exists()
    assert shell(report, here) == 1
    assert errors(here / "merged.xml") == ["no results from 2 of 2 shards"]
    assert "junit testResults: 'merged.xml', keepProperties: true" in recipe("Jenkins")


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("script", "variables"),
    [
        (
            GITHUB["report"]["steps"][-1]["run"],
            {
                "GITHUB_REPOSITORY": "shop/shop",
                "PR": "5",
                "LIST_ADDRESS": "repos/shop/shop/issues/5/comments",
                "EDIT_REQUEST": "PATCH repos/shop/shop/issues/comments",
            },
        ),
        (
            GITLAB["comment"]["script"],
            {
                "CI_MERGE_REQUEST_PROJECT_ID": "9",
                "CI_MERGE_REQUEST_IID": "5",
                "LIST_ADDRESS": "projects/9/merge_requests/5/notes",
                "EDIT_REQUEST": "PUT projects/9/merge_requests/5/notes",
            },
        ),
    ],
    ids=["github", "gitlab"],
)
def test_one_comment_is_updated_in_place(tools, tmp_path, script, variables):
    comments = tmp_path / "comments.json"
    other = {"id": 0, "user": {"login": "github-actions[bot]"}, "body": "Coverage: 90%"}
    comments.write_text(json.dumps([other]))
    for text in ("red", "green $(exit 1)"):
        (tmp_path / "triage.md").write_text(text)
        assert shell(script, tmp_path, COMMENTS=str(comments), **variables) == 0
        bodies = [comment["body"] for comment in json.loads(comments.read_text())]
        assert bodies == [other["body"], f"{MARK}\n{text}"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_passes_actionlint():
    workflow = recipe("GitHub Actions")
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
