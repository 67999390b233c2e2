import pytest

from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.experiment.upgrades.advice import upgrade_step

NEEDED = '[project]\nname = "shop"\ndependencies = ["Rates[fast]>=1"]\n'
IN_GROUP = '[dependency-groups]\ntest = ["rates"]\n'
IN_EXTRA = '[project.optional-dependencies]\nmoney = ["rates"]\n'
LOCK = '[[package]]\nname = "rates"\nversion = "2"\n'


def way_back(root, files, was="1", now="2"):
    for path, text in files.items():
        (root / path).write_text(text)
    moved = [Upgrade("rates", was, now, frozenset())]
    return upgrade_step(root, moved, moved, []).partition("go back: ")[2].replace('"', "'")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"uv.lock": LOCK, "pyproject.toml": IN_GROUP}, "`uv add --group test rates==1`"),
        ({"uv.lock": LOCK, "pyproject.toml": IN_EXTRA}, "`uv add --optional money rates==1`"),
        ({"uv.lock": LOCK}, "`uv add --group dev rates==1`"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\nrates = "*"'}, "`poetry add rates==1`"),
        ({"poetry.lock": LOCK, "pyproject.toml": IN_GROUP}, "`poetry add --group test rates==1`"),
        ({"pdm.lock": LOCK, "pyproject.toml": IN_GROUP}, "`pdm add --dev --group test rates==1`"),
        ({"pdm.lock": LOCK, "pyproject.toml": IN_EXTRA}, "`pdm add --group money rates==1`"),
        ({"Pipfile": '[dev-packages]\nrates = "*"'}, "`pipenv install --dev rates==1`"),
        ({"Pipfile": '[packages]\nother = "*"'}, "`pipenv install rates==1`"),
        (
            {"requirements.txt": "-c constraints.txt\nrates", "constraints.txt": "rates==2"},
            "in constraints.txt, pin `rates==1`",
        ),
        (
            {"requirements.txt": "rates==2", "requirements.in": "other"},
            "in requirements.in, pin `rates==1`",
        ),
        ({"pyproject.toml": NEEDED}, "in pyproject.toml, pin `rates==1`"),
        ({}, "`pip install rates==1`"),
    ],
)
def test_the_pin_is_for_the_project_s_own_tool(tmp_path, files, expected):
    assert way_back(tmp_path, files) == expected


def test_a_pin_keeps_the_extras_that_the_project_asks_for(tmp_path):
    assert "Rates[fast]==1" in way_back(tmp_path, {"uv.lock": LOCK, "pyproject.toml": NEEDED})


def test_an_added_package_is_removed_from_its_group(tmp_path):
    files = {"uv.lock": LOCK, "pyproject.toml": IN_GROUP}
    assert way_back(tmp_path, files, was="") == "`uv remove --group test rates`"


@pytest.mark.parametrize(
    ("pins", "expected"),
    [({"dev": 1, "prod": 2}, "prod"), ({"dev": 2, "tests": 2}, "tests")],
)
def test_the_pin_goes_where_the_installed_version_came_from(tmp_path, pins, expected):
    (tmp_path / "requirements").mkdir()
    files = {}
    for name, version in pins.items():
        files[f"requirements/{name}.in"] = "other"
        files[f"requirements/{name}.txt"] = f"rates=={version}"
    assert way_back(tmp_path, files) == f"in requirements/{expected}.in, pin `rates==1`"
