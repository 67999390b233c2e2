"""The shell steps of the recipes in docs/ci.md do what the page says."""

import json
import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from itertools import product
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pytest_error_triage.store.store import Store

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the recipes are for a POSIX shell")
needs_timeout = pytest.mark.skipif(not shutil.which("timeout"), reason="needs GNU timeout")

PAGE = (Path(__file__).parents[1] / "docs" / "ci.md").read_text(encoding="utf-8")
SHARDS = ("unit", "integration")
JOBS = [(python, shard) for python in ("3.10", "3.14") for shard in SHARDS]
COMMIT = "git -c user.name=ci -c user.email=ci@example.invalid commit -qm"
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


PROJECT = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".gitignore": "results\n__pycache__\n.venv\n/merged.xml\n/triage.md\n",
    "ci/test.sh": recipe("The test job"),
    "prices.py": "def total():\n    return 2\n",
    "tests/unit/test_unit.py": "import prices\ndef test_total(): assert prices.total() == 2\n",
    "tests/integration/test_integration.py": """
import os, signal, time

def test_first():
    pass

def test_second():
    if os.getenv("END") == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if os.getenv("END") == "exit":
        os._exit(0)
    if os.getenv("END") == "limit":
        os.kill(os.getppid(), signal.SIGALRM)  # for `timeout`, the time is then up
        time.sleep(600)
""",
}


@pytest.fixture
def checkout(tmp_path, tools):
    root = tmp_path / "shop"
    for name, text in PROJECT.items():
        program(root / name, text)
    assert shell(f"git init -q -b main && git add -A && {COMMIT} Begin", root) == 0
    return root


def shell(script, folder, **variables):
    command = ["sh", "-ec", script]
    return subprocess.run(command, cwd=folder, env=os.environ | variables).returncode


def break_the_total(checkout):
    # Python would miss an edit of the same length within the same second.
    (checkout / "prices.py").write_text("def total():\n    return 30\n")
    assert shell(f"git switch -qc discount && {COMMIT} Discount -a", checkout) == 0


def failures(path):
    cases = ET.parse(path).iter("testcase")
    return {case.get("name"): case.findtext("failure") for case in cases}


def recent(store, shard, name):
    nodeid = f"tests/{shard}/test_{shard}.py::{name}"
    return Store(store).histories([nodeid])[nodeid].recent


def github_steps(job):
    steps = [step for step in GITHUB[job]["steps"] if "run" in step and "name" not in step]
    return [step["run"] for step in steps if not step["run"].startswith("pip install")]


@needs_timeout
def test_a_matrix_ends_in_one_proven_report_and_one_history(checkout):
    github = GITHUB["test"]["strategy"]["matrix"]
    [gitlab] = GITLAB["test"]["parallel"]["matrix"]
    assert [*product(github["python"], github["shard"])] == JOBS
    assert [*product(gitlab["PYTHON"], gitlab["SHARD"])] == JOBS
    # Both services run the same commands, so one run serves for both.
    [test], (keep, report) = github_steps("test"), github_steps("report")
    assert (test, keep) == (GITLAB["test"]["script"], GITLAB["history"]["script"])

    break_the_total(checkout)
    statuses = [
        shell(test, checkout, ENVIRONMENT=f"py{python}", SHARD=shard, BASE="main")
        for python, shard in JOBS
    ]
    assert statuses == [1, 0, 1, 0]
    assert not (checkout / ".triage").exists()
    for script in (report, GITLAB["report"]["script"]):
        assert shell(script, checkout) == 1
        comment = (checkout / "triage.md").read_text()
        assert all(word in comment for word in ("1 cause", "proven", "prices.py:2")), comment
        (checkout / "triage.md").unlink()
    origins = ET.parse(checkout / "merged.xml").iterfind(".//property[@name='triage.origin']")
    assert [origin.get("value") for origin in origins] == ["change", "change"]

    assert shell(keep, checkout) == 0
    assert recent(checkout / ".triage", "unit", "test_total") == ("failed", "failed")
    assert recent(checkout / ".triage", "integration", "test_first") == ("passed", "passed")

    (checkout / "results" / "py3.10-integration.xml").unlink()
    assert shell(report, checkout) == 1
    assert "no results from 1 of 4 shards" in (checkout / "triage.md").read_text()


@needs_timeout
def test_a_job_that_dies_leaves_its_own_files_and_never_those_of_the_history(checkout, tools):
    job = {"ENVIRONMENT": "py", "SHARD": "integration"}
    xml, page = (checkout / "results" / f"py-integration.{kind}" for kind in ("xml", "md"))
    # An earlier attempt at the same commit, whose report `error-triage report` would join.
    break_the_total(checkout)
    assert shell("pytest --triage --triage-env=other tests/unit", checkout) == 1
    history = (checkout / ".triage" / "triage.db").read_bytes()

    for end, status, said in [
        ("kill", 1, "without warning"),
        ("exit", 1, "without warning"),
        ("limit", 124, "SIGTERM"),
    ]:
        assert shell("sh ci/test.sh", checkout, END=end, **job) == status
        found = failures(xml)
        assert (list(found), found["test_first"]) == (["test_first", "test_second"], None)
        assert said in found["test_second"]
        assert "test_second" in page.read_text()
        assert "test_total" not in page.read_text()
    assert (checkout / ".triage" / "triage.db").read_bytes() == history

    program(tools / "pytest", "#!/bin/sh\nexit 127\n")
    assert shell("sh ci/test.sh", checkout, **job) != 0
    assert [*xml.parent.iterdir()] == []


@needs_timeout
def test_jenkins_learns_from_main_and_never_publishes_an_earlier_build(checkout, tools, tmp_path):
    found = re.findall(r"(?s)sh (?:'''(.*?)'''|'(.*?)')", recipe("Jenkins"))
    clean, _install, test, report, keep = ("".join(groups) for groups in found)
    shutil.copytree(tools, checkout / ".venv" / "3.14" / "bin")
    job = {"PYTHON": "3.14", "SHARD": "unit", "BUILD_NUMBER": "7"}
    history = tmp_path / "triage" / "shop"
    assert shell(test, checkout, **job) == 0
    assert shell(keep, checkout, BRANCH_NAME="PR-1") == 0
    assert not history.exists()
    assert shell(keep, checkout, BRANCH_NAME="main") == 0
    assert recent(history, "unit", "test_total") == ("passed",)

    # No base is named, so only the history can tell what has changed.
    break_the_total(checkout)
    assert shell(test, checkout, **job) == 1
    assert shell(report, checkout) == 1
    assert "Suspect (proven): prices.py line 2" in failures(checkout / "merged.xml")["test_total"]

    # The next build fails before any test has run.
    assert shell(clean, checkout) == 0
    assert not (checkout / "merged.xml").exists()
    assert shell(report, checkout) == 1
    [error] = ET.parse(checkout / "merged.xml").iter("error")
    assert error.get("message") == "no results from 4 of 4 shards"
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


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_script_passes_shellcheck():
    script = recipe("The test job")
    done = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
