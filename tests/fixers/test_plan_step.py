import re

import pytest

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import DestructiveCommands, Paths, Settings
from pytest_error_triage.fixers.code import index
from pytest_error_triage.model import Step


def step(found, more=(), **settings):
    return fixers.plan_step(found.failure, found.root, Settings(**settings), more)


def test_a_repair_is_promised_only_where_it_may_be_made(project):
    found = project("json.dumps(1)\n")
    assert step(found) == Step("import json in main.py", "low", automatic=True)
    refused = step(found, paths=Paths(protected=("main.py",)))
    assert refused == Step("import json in main.py, by hand: main.py is protected", "low")


def test_a_wrong_value_names_both_sides_and_is_not_automatic(project):
    found = project("--- test_a.py\ndef test_a():\n    n = 220\n    assert n == «180|220»\n")
    text = "test_a.py:3 expected 180, got 220: either the code or the expectation is wrong"
    assert step(found) == Step(text, "medium", automatic=False)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "declaration",
    [
        "--- requirements-dev.txt\nleft-pad>=2  # why\n",
        "--- pyproject.toml\n[dependency-groups]\ntest = ['left-pad>=2']\n",
    ],
)
def test_a_declared_package_is_installed_only_if_that_is_allowed(project, declaration):
    found = project("import left_pad\n" + declaration)
    assert (
        step(found).text == "run `python -m pip install 'left-pad>=2'` (allow_pip_install is off)"
    )
    assert step(found, destructive_commands=DestructiveCommands(allow_pip_install=True)).automatic


POETRY = "--- pyproject.toml\n[tool.poetry.group.test.dependencies]\nleft-pad = "


@pytest.mark.parametrize(
    ("declaration", "wanted"),
    [
        (POETRY + "'1.2.3'", "left-pad==1.2.3"),
        (POETRY + "'*'", "left-pad"),
        (POETRY + "'^0.2.3'", "left-pad>=0.2.3,<0.3"),
        (POETRY + "'~1.2.3'", "left-pad>=1.2.3,<1.3"),
        (POETRY + "'~=1.2'", "left-pad~=1.2"),
        (POETRY + "'>= 1.2 < 1.5 || 2.*'", "left-pad==2.*"),
        (POETRY + "{version = '^1.2', extras = ['fast']}", "left-pad[fast]>=1.2,<2"),
        (
            POETRY + "[{version = '1', python = '<3'}, {version = '2', python = '^3'}]",
            "left-pad==2",
        ),
        (
            POETRY + "'^1'\n--- poetry.lock\n[[package]]\nname='left-pad'\nversion='1.4'",
            "left-pad==1.4",
        ),
        ("--- requirements.txt\nleft-pad==1; os_name == 'x'\nleft-pad==2", "left-pad==2"),
        ("--- requirements.txt\nleft-pad\n-c pins.txt\n--- pins.txt\nleft-pad==3", "left-pad==3"),
        ("--- setup.cfg\n[options]\ninstall_requires =\n  a\n  left-pad<4  # why", "left-pad<4"),
        ("--- setup.py\nsetup(install_requires=['a[b]', 'left-pad<5'])", "left-pad<5"),
        ("--- requirements.txt\nleft-pad==1; os_name == 'x'", None),
    ],
)
def test_the_version_to_install_is_one_that_the_project_allows_here(project, declaration, wanted):
    found = project(f"import left_pad\n{declaration}\n")
    packages = [each.package for each in fixers.candidates(found.failure, found.root)]
    assert [package.requirement for package in packages] == ([wanted] if wanted else [])


@pytest.mark.parametrize(
    ("declaration", "advice"),
    [
        (
            "--- pyproject.toml\n[project]\ndependencies = ['left-pad']\n"
            "[tool.uv.sources]\nleft-pad = {workspace = true}",
            "run `uv sync` (left-pad comes from this workspace)",
        ),
        (POETRY + "{path = '../a'}", "run `poetry install` (left-pad comes from a local path)"),
        (
            "--- requirements.txt\n-i https://packages.invalid/simple\nleft-pad",
            "run `python -m pip install -r requirements.txt`"
            " (left-pad comes from an index of the project's choice)",
        ),
    ],
)
def test_a_package_from_elsewhere_is_never_fetched_by_its_name(project, declaration, advice):
    found = project(f"import left_pad\n{declaration}\n")
    allowed = DestructiveCommands(allow_pip_install=True)
    assert step(found, destructive_commands=allowed) == Step(advice, "medium")


def test_an_undeclared_package_is_never_installed(project):
    found = project("import left_pad\n")
    allowed = DestructiveCommands(allow_pip_install=True)
    assert not step(found, destructive_commands=allowed).automatic


def test_a_plugins_candidate_is_promised_too(project):
    more = [fixers.Candidate("divide by one", {"main.py": b"1 / 1\n"})]
    assert step(project("1 / 0\n"), more) == Step("divide by one", "low", automatic=True)


ORDERS = """import asyncio
async def audit(): ...
async def store(total):
    return total
async def place():
    {}
assert (total := asyncio.run(place())) == 7, total
"""


@pytest.mark.filterwarnings("ignore:coroutine")
def test_an_await_is_promised_only_if_the_failure_shows_its_coroutine(project):
    found = project(ORDERS.format("audit(); return store(7)"))
    assert step(found) == Step("await store() at line 6 in main.py", "low", automatic=True)
    assert [c.speculative for c in found.candidates] == [False, True]


def test_an_await_that_nothing_points_at_is_left_to_fix(project):
    found = project(ORDERS.format("audit(); return await store(8)"))
    assert (step(found), [c.guess for c in found.candidates]) == (None, [True])


@pytest.mark.parametrize(("call", "promised"), [("tidy()", True), ("{}.get(1)", False)])
def test_a_return_is_promised_only_where_the_none_came_from(project, call, promised):
    found = project(
        f"def tidy():\n    name = 'a'\ndef main():\n    other = tidy()\n    name = {call}\n"
        "    name.upper()\nmain()\n"
    )
    guess = Step("return name from tidy in main.py (a guess)", "low", automatic=True)
    assert step(found) == (guess if promised else None)


@pytest.mark.parametrize(
    "check",
    [
        "assert [*range(99), n] == [*range(99), 8888]",
        "assert {**dict.fromkeys(range(99)), 'z': n} == {**dict.fromkeys(range(99)), 'z': 8888}",
        "assert f'{PAD}{n}{PAD}' == f'{PAD}8888{PAD}'",
        "unittest.TestCase().assertEqual([*range(99), n], [*range(99), 8888])",
        "unittest.TestCase().assertEqual(f'{PAD}{n}{PAD}', f'{PAD}8888{PAD}')",
    ],
)
def test_long_values_are_quoted_where_they_differ(project, check):
    head = "--- test_a.py\nimport unittest\nPAD = ' ab ' * 30\ndef test_a(n=7777):\n"
    assert re.search(r"7777.* != .*8888", step(project(f"{head}    {check}\n")).text)


def test_classes_named_like_their_base_are_each_read_once(project):
    local = "def f():\n    class Form(forms.Form): ...\n    return Form()\n" * 40
    base = "--- forms.py\nclass Form:\n    is_valid = True\n"
    found = project(f"import forms\n{local}f().«is_vaild|is_valid»\n{base}")
    assert found.proposed == found.intended


def test_a_crowded_folder_does_not_hide_the_source(project, monkeypatch):
    monkeypatch.setattr(index, "MOST_FOLDERS", 10)
    monkeypatch.setattr(index, "MOST_FILES", 30)
    data = "".join(f"--- data/{n}/a.py\n--- dump/m{n}.py\n" for n in range(40))
    code = "--- src/shop/__init__.py\n--- src/shop/deep/money.py\ndef in_cents(): ...\n"
    assert "shop.deep.money" in step(project(f"in_cents()\n{data}{code}")).text


def test_the_fingerprint_follows_the_code_that_a_test_imports(project):
    found = project("import lib\nassert lib.N == 2\n--- lib.py\nN = 1\n--- other.py\n")
    before = fixers.fingerprint(found.failure, found.root)
    (found.root / "other.py").write_text("x = 1\n")
    assert fixers.fingerprint(found.failure, found.root) == before
    (found.root / "lib.py").write_text("N = 3\n")
    assert fixers.fingerprint(found.failure, found.root) != before
