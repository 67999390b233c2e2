"""`error-triage fix` from end to end."""

import ast
import json
import re
import sys

import pytest

from pytest_error_triage.model import Suspect
from pytest_error_triage.repair import programs
from pytest_error_triage.store.store import Store

BUG = (
    "--- prices.py\ndef net(price, off):\n    return price + off\n"
    "--- test_prices.py\nfrom prices import net\n"
    "def test_off():\n    assert net(9, 2) == 7\ndef test_full():\n    assert net(5, 0) == 5\n"
)


def test_a_repair_is_applied_logged_and_can_be_undone(circle):
    (circle.root / "circle.py").chmod(0o750)
    before, mode = circle.read("circle.py"), (circle.root / "circle.py").stat().st_mode
    circle.test()
    assert (circle.typed("")[0], circle.read("circle.py")) == (1, before)
    status, output = circle.command("fix", "--mode", "dry-run")
    assert (status, "Repair report: dry run" in output) == (1, True)
    status, output = circle.typed("what\nはい\n")
    assert (status, circle.cards) == (0, [])
    assert output.index("+import math") < output.index("Copying") < output.index("circle.py  +3 -0")
    assert (circle.root / "circle.py").stat().st_mode == mode
    log = [json.loads(line)["operation"] for line in circle.read(".triage/repair.log").splitlines()]
    assert {"start", "run", "write", "end"} <= set(log)
    assert circle.command("fix", "--undo")[0] == 0
    assert (circle.read("circle.py"), len(circle.cards)) == (before, 1)
    assert circle.command("fix", "--undo")[0] == 2


def test_an_isolated_child_does_not_vouch_for_a_repair(circle):
    circle.write(
        "--- test_cli.py\nimport subprocess, sys\ndef test_cli():\n"
        "    subprocess.run([sys.executable, '-I', '-c', 'pass'], check=True)\n"
    )
    circle.test()
    status, said = circle.command("fix", "--yes")
    assert status == 0
    assert "may not meet the repair" in " ".join(said.split())


def test_a_repair_that_two_causes_share_is_planned_once(project):
    project.write(
        "--- area.py\ndef area(r):\n    return math.pi * r\n"
        "--- test_area.py\nfrom area import area\n"
        "def test_one():\n    assert area(1)\ndef test_two():\n    assert area(2)\n"
    )
    project.test()
    Store(project.root / ".triage").change(project.cards[0].id, lambda c: c._replace(cause="other"))
    output = project.command("fix", "--mode", "dry-run")[1]
    assert (output.count("+import math"), "2 tests, automatic: yes" in output) == (1, True)


def test_with_nothing_to_do_each_step_is_said_once(project):
    project.write("--- test_key.py\nimport os\ndef test_key():\n    os.environ['SHOP_UNSET']\n")
    project.test()
    status, output = project.command("fix")
    assert (status, output.count("Set SHOP_UNSET")) == (1, 1)
    assert "Nothing was run or changed." in output


def test_an_expectation_changes_only_on_a_typed_yes(project):
    project.write(BUG)
    project.test()
    status, output = project.command("fix", "--yes")
    assert (status, "expected 7, got 11" in output, "== 11" in output) == (1, True, False)
    assert project.typed("\n", "--yes")[0] == 1
    assert "== 7" in project.read("test_prices.py")
    assert project.typed("y\n", "--yes")[0] == 0
    assert "== 11" in project.read("test_prices.py")


def test_a_suspect_is_shown_and_asked_about_before_any_expectation(project):
    project.write(
        BUG + "def test_more():\n    assert net(9, 3) == 6\n"
        "def test_name():\n    assert math.floor(net(1, 0))\n"
    )
    project.test()
    diff = ("-    return price - off", "+    return price + off")
    blamed = {"cause": "one", "suspects": (Suspect("code", "prices.py", 2, diff=diff),)}
    ids = [card.id for card in project.cards]
    Store(project.root / ".triage").change_each(ids, lambda card: card._replace(**blamed))
    assert "\n".join(("Cause, likely: prices.py:2", *diff)) in project.command("brief", ids[0])[1]
    plan = project.command("fix", "--mode", "dry-run")[1]
    assert ("import math" in plan, "2 tests, automatic: no" in plan) == (True, True)

    wrong = [card.id for card in project.cards if "name" not in card.nodeid]
    status, output = project.typed("n\ny\ny\n", *wrong)
    assert (status, output.count("[y/N]"), "== 11" in output) == (1, 1, False)
    assert output.index(diff[1]) < output.index("Was that change meant?")
    assert "Undo or correct prices.py:2" in output

    called = project.root.with_name(project.root.name + "-called")
    project.fixer(f"P({str(called)!r}).touch()")
    output = project.typed("y\nn\nn\n", "--yes", *wrong)[1]
    assert (output.count("Is the code right"), called.exists()) == (2, False)
    (project.root / "triage.yaml").unlink()

    # The import moves the assertions down before they are asked about.
    status, output = project.typed("y\ny\ny\n", "--yes")
    assert (status, output.count("meant?")) == (0, 1), output
    assert re.findall(r"== (\d+)", project.read("test_prices.py")) == ["11", "5", "12"]


def test_the_error_behind_a_500_is_repaired(project):
    project.write(
        "--- app.py\nimport logging\nclass Response:\n"
        "    def __init__(self, code): self.status_code = code\n"
        "def get():\n    try:\n        return Response(json.loads('200'))\n"
        "    except Exception:\n        logging.exception('Internal Server Error')\n"
        "        return Response(500)\n--- test_app.py\nimport app\ndef test_get():\n"
        "    response = app.get()\n    assert response.status_code == 200\n"
    )
    project.test()
    assert "the test saw: assert 500 == 200" in project.command("brief", project.cards[0].id)[1]
    status, output = project.command("fix", "--yes")
    assert (status, "app.py:6: name 'json' is not defined" in output) == (0, True)
    assert project.read("app.py").startswith("import json\n")


def test_many_causes_are_planned_from_one_reading_and_listed_briefly(project, monkeypatch):
    tests = "".join(f"def test_{n}():\n    assert len('') == {n}\n" for n in range(1, 41))
    project.write(f"--- test_a.py\n{tests}")
    project.test("--tb=no")
    sizes, parse = [], ast.parse

    def measured(text, **options):
        sizes.append(len(text) if "len('')" in str(text) else 0)
        return parse(text, **options)

    monkeypatch.setattr(ast, "parse", measured)
    status, output = project.command("fix", "--yes")
    assert (status, "and 10 more" in output) == (1, True)
    assert 0 < sum(sizes) < 3 * len(tests)


def test_mistakes_that_x_hid_are_followed_and_a_real_bug_gets_a_card(circle):
    # Two mistakes in one test, and a third in the same file.
    more = (
        "def test_y():\n    assert json.dumps(re.escape('a'))\ndef test_z():\n    assert os.sep\n"
    )
    circle.write(f"{BUG}--- test_z.py\n{more}")
    circle.test("-x")
    status, output = circle.command("fix", "--yes")
    assert circle.read("test_z.py").startswith("import json\nimport os\nimport re\n")
    assert (status, [card.nodeid for card in circle.cards]) == (1, ["test_prices.py::test_off"])
    assert "Repair report: partial" in output


@pytest.mark.parametrize("folder", ["", "deep/"])
def test_a_mistake_in_a_conftest_is_repaired(project, folder):
    project.write(
        f"--- {folder}conftest.py\n@pytest.fixture\ndef n():\n    return 1\n"
        f"--- {folder}test_a.py\ndef test_a(n):\n    assert n\n"
    )
    project.test()
    assert (project.command("fix", "--yes")[0], project.cards) == (0, [])


def test_the_repair_of_a_conftest_runs_only_the_tests_that_the_user_chose(project):
    project.write(
        "--- deep/conftest.py\nos.getcwd()\n--- deep/test_a.py\ndef test_a(): ...\n"
        "--- deep/test_live.py\ndef test_live():\n    assert False\n"
    )
    project.test("deep/test_a.py")
    assert (project.command("fix", "--yes")[0], project.cards) == (0, [])


def test_no_reading_of_a_syntax_error_in_a_test_is_chosen_for_passing(project):
    project.write(
        "--- test_a.py\ndef test_a():\n    assert max(2, 3 == 5\n"
        "--- test_b.py\ndef test_b():\n    n = 0\n    for x in []:\n        n += x\n"
        "     assert n == 6\n"
        "--- test_c.py\ndef test_c():\n    x = 0\n    for x in []:\n        print(x)\n"
        "      assert x\n"
    )
    project.test()
    assert project.command("fix", "--yes")[0] == 1
    assert "passed" not in project.test("--continue-on-collection-errors").parseoutcomes()


def test_a_guess_is_not_kept_for_a_failure_that_another_repair_ends(project):
    code = (
        "def name():\n    try:\n        return math.pi\n    except NameError:\n        pass\n"
        "    note = 'unused'\ndef area():\n    return math.pi\n"
    )
    project.write(
        f"--- circle.py\n{code}--- test_a.py\nfrom circle import *\n"
        "def test_z():\n    assert area()\ndef test_b():\n    assert name() is not None\n"
    )
    project.test()
    status, output = project.command("fix", "--yes")
    assert "return note" in output
    assert (status, project.read("circle.py")) == (0, f"import math\n\n\n{code}")


def test_neither_a_toss_up_nor_a_guess_that_passes_by_chance_is_kept(project, tmp_path):
    code = "def f(lucky):\n    if lucky:\n        return 1\n    note = 'unused'\n"
    project.write(
        f"--- lock.py\n{code}--- test_a.py\nfrom lock import f\ndef test_a():\n"
        f"    with open({str(tmp_path / 'runs')!r}, 'a') as runs:\n        runs.write('x')\n"
        "        assert f(runs.tell() > 2) == 1\n"
        "--- test_b.py\ncart = card = 1\ndef test_b():\n    assert carx\n"
    )
    project.test()
    status, output = project.command("fix", "--yes")
    assert (status, project.read("lock.py"), "carx" in project.read("test_b.py")) == (1, code, True)
    assert ("result does not follow it" in output, "toss-up" in output) == (True, True)


def test_a_change_that_breaks_a_test_which_the_recorded_run_never_reached_is_dropped(project):
    project.write(BUG)
    script = "P('prices.py').write_text('def net(price, off):\\n    return 7\\n')"
    project.fixer(script, "safety: {max_auto_retries: 1}\n")
    project.test("-x")
    status, output = project.command("fix", "--yes")
    assert (status, "price + off" in project.read("prices.py")) == (1, True)
    assert "breaks test_prices.py::test_full" in output


def test_three_strikes_escalate_until_the_code_changes(project):
    project.write(BUG)
    calls = project.root.with_name(project.root.name + "-calls")
    project.fixer(f"open({str(calls)!r}, 'a').write(sys.stdin.read() + chr(0))")
    project.test()
    [card] = project.cards
    brief = project.command("brief", card.id)[1]
    project.command("fix", "--yes")
    assert "Tried: external fixer, try 3" in project.test("--junitxml=j.xml").stdout.str() + (
        project.read("j.xml")
    )
    project.command("fix", "--yes")
    briefs = calls.read_text().split("\0")[:-1]
    assert (len(briefs), briefs[0], project.cards[0].status) == (3, brief, "escalated")
    assert "return price + off" in brief
    assert "changed nothing" in briefs[1]
    project.write("--- prices.py\ndef net(price, off):\n    return off + price\n")
    assert "at most 3 times" in project.command("fix", "--mode", "dry-run")[1]


def test_a_brief_is_masked_and_fits_its_budget(project, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "v3ry-s3cret-value")
    lines = "    x = 1\n" * 500
    project.write(f"--- test_a.py\ndef test_a():\n{lines}    assert not 'v3ry-s3cret-value'\n")
    project.write("--- triage.yaml\nfix: {brief_tokens: 600}\n")
    project.test()
    brief = project.command("brief", project.cards[0].id)[1]
    assert "v3ry" not in brief
    assert "assert not" in brief
    assert len(brief) < 600 * 5


def test_a_file_that_changed_after_the_summary_is_left_alone(circle):
    real = circle.root / "circle.py"
    edit = (
        f"import os\nif 'ERROR_TRIAGE_COPY' in os.environ:\n    open({str(real)!r}, 'a').write('#')"
    )
    circle.write(f"--- conftest.py\n{edit}\n")
    circle.test()
    status, output = circle.command("fix", "--yes")
    assert (status, "import math" in circle.read("circle.py")) == (1, False)
    assert "circle.py has changed since the summary" in output


def test_a_skipped_card_is_passed_over(circle):
    circle.test()
    circle.command("skip", circle.cards[0].id)
    status, output = circle.command("fix", "--yes")
    assert (status, "passed over" in output, "import" in circle.read("circle.py")) == (
        1,
        True,
        False,
    )


def test_a_conftest_can_add_a_fixer(project):
    project.write(
        BUG + "--- conftest.py\nfrom pytest_error_triage.fixers import Candidate\n"
        "def pytest_error_triage_repairs(failure, root):\n"
        "    data = (root / 'prices.py').read_bytes().replace(b'+', b'-')\n"
        "    return [Candidate('subtract', {'prices.py': data})]\n"
    )
    project.test()
    assert project.command("fix", "--yes")[0] == 0
    assert "price - off" in project.read("prices.py")


def test_a_declared_package_is_proved_on_trial_before_it_is_installed(project, monkeypatch):
    targets = []

    def pip(argv, *_):
        target = next((w.removeprefix("--target=") for w in argv if "--target=" in w), None)
        targets.append((bool(target), argv[-1]))
        if target:
            project.write(f"--- {target}/left_pad.py\n")
        return ""

    monkeypatch.setattr(programs, "call", pip)
    project.write(
        "--- requirements.txt\nleft-pad==1\n--- test_a.py\nimport left_pad\ndef test_a(): ...\n"
        "--- triage.yaml\ndestructive_commands: {allow_pip_install: true}\n"
    )
    project.test()
    assert project.command("fix", "--yes")[0] == 0
    assert targets == [(True, "left-pad==1"), (False, "left-pad==1")]


@pytest.mark.parametrize(("allowed", "calls"), [("true", 1), ("false", 0)])
def test_a_commands_node_package_is_installed_only_if_allowed(project, monkeypatch, allowed, calls):
    called = []
    monkeypatch.setattr(programs, "call", lambda argv, *_: called.append(argv) or "")
    project.write(
        '--- package.json\n{"dependencies": {"left-pad": "1"}}\n'
        f"--- triage.yaml\ndestructive_commands: {{allow_npm_install: {allowed}}}\n"
    )
    project.command(
        "run", "--", sys.executable, "-c", "exit(\"Error: Cannot find module 'left-pad'\")"
    )
    assert project.command("fix", "--yes")[0] == 1
    assert called == [["npm", "install", "--no-save"]] * calls


def test_the_settings_file_that_pytest_was_given_binds_fix_too(circle):
    circle.write("--- other.yaml\npaths: {protected: [circle.py]}\n")
    circle.test("--triage-config=other.yaml")
    status, output = circle.command("fix", "--yes")
    assert (status, "circle.py is protected" in output) == (1, True)
    assert "import math" not in circle.read("circle.py")
