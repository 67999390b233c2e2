"""Which change comes first, and when it may be called likely."""

import os
import platform
import sys

import pytest

from pytest_error_triage.changes.baselines import Baselines
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import footprints
from pytest_error_triage.changes.hunks import find_hunks
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.changes.priors import Priors
from pytest_error_triage.changes.search import SuspectSearch
from pytest_error_triage.plan.suspected import still_present, suspect_step
from pytest_error_triage.store.store import Store

needs_tracing = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")

SOURCE = '''\
import os

def first():
    one = 1
    return one

def total(items, fee=1):
    """Add up."""
    subtotal = min(items)
    check(items)
    # Fees come last.
    return subtotal + fee

def last():
    return os.sep
'''
FIRST = "def first():\n    one = 1\n    return one\n\n"


def weights(new):
    files = {"m.py": new.encode()}
    hunks = find_hunks({"m.py": (SOURCE.encode(), new.encode())})
    priors = Priors(Comparison(hunks, [], files))
    return [priors.weight(footprint) for footprint in footprints(hunks, [], files)]


@pytest.mark.parametrize(
    "tidied",
    [
        SOURCE.replace("import os", "import os, sys"),
        SOURCE.replace("(items, fee=1):", "(items: list, fee: int = 1) -> int:"),
        SOURCE.replace("subtotal", "amount"),
        SOURCE.replace(FIRST, "") + "\n" + FIRST,
    ],
    ids=["import", "annotation", "rename", "move"],
)
def test_tidying_weighs_far_less_than_a_change_of_behaviour(tidied):
    edits = [("fee=1", "fee=2"), ("min", "max"), ("subtotal + fee", "fee + fee")]
    lightest = min(min(weights(SOURCE.replace(*edit))) for edit in edits)
    assert 0 < 5 * max(weights(tidied)) < lightest


def test_comments_docstrings_and_layout_weigh_nothing():
    new = SOURCE.replace("Add up", "Sum").replace("last.", "late.").replace("os.sep", "(\nos.sep)")
    assert weights(new) == [0, 0, 0]


def firsts(project):
    """Give each test's first suspect, and whether it is called likely."""
    return {
        test["nodeid"].rpartition("::")[2]: (cause["where"], cause["suspects"][0]["likely"])
        for cause in project.report["causes"]
        for test in cause["tests"]
        if cause["suspects"]
    }


@needs_tracing
def test_only_a_change_with_no_close_rival_is_likely(project):
    shop = """
        def net(): return 10

        def tax(): return 2

        def fee(): return 1
    """
    test = """
        import shop

        def test_gross(): assert shop.net() + shop.tax() == 12
        def test_fee(): assert shop.fee() == 1
    """
    project.write({"shop.py": shop, "test_it.py": test})
    project.commit()
    for old, new in [("10", "11"), ("return 2", "return 2.0"), ("fee(): return 1", "fee(): pass")]:
        project.edit("shop.py", old, new)
    project.run()
    assert firsts(project) == {"test_gross": ("shop.py:1", False), "test_fee": ("shop.py:5", True)}
    assert "but another may fit as well" in " ".join(project.printed.split())


def test_an_expectation_comes_after_the_code_that_it_ran(project):
    test = """
        import pathlib, shop

        def test_asserts_more():
            assert shop.user()["id"]

        def test_golden():
            assert shop.label() == pathlib.Path("golden/label.txt").read_text()

        def test_alone():
            assert shop.one() == 1
    """
    shop = "def user():\n    return {'id': 1}\n\ndef label():\n    return 'a'\n\n"
    shop += "def one():\n    return 1\n"
    project.write({"shop.py": shop, "test_it.py": test, "golden/label.txt": "a"})
    project.commit()
    project.edit("test_it.py", "one() == 1", "one() == 2")
    project.run()
    assert project.report["causes"][0]["summary"].startswith("only the test changed: assert 1 == 2")

    project.edit("test_it.py", '["id"]\n', '["id"]\n    assert shop.user()["active"]\n')
    project.edit("shop.py", "'id': 1", "'id': 1, 'active': False")
    project.edit("shop.py", "'a'", "'bb'")
    project.write({"golden/label.txt": "b"})
    project.run()
    assert project.suspects() == {
        "test_asserts_more": "shop.py:2",
        "test_golden": "shop.py:5",
        "test_alone": "test_it.py:11",
    }
    assert not firsts(project)["test_asserts_more"][1]


def test_a_doctest_can_be_all_that_changed_but_a_docstring_cannot(project, monkeypatch):
    shop = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 1\n'
    test = 'import os\n\ndef test_env():\n    """Old."""\n    assert not os.getenv("BROKEN")\n'
    project.write({"shop.py": shop, "test_it.py": test})
    project.commit()
    project.edit("shop.py", "    1\n", "    2\n")
    project.edit("test_it.py", "Old", "New")
    monkeypatch.setenv("BROKEN", "1")
    project.run("--doctest-modules")
    assert project.suspects() == {"shop.one": "shop.py:4", "test_env": None}


def test_a_test_that_killed_its_run_is_tied_to_a_change_by_its_stack(project, triaged):
    shop = "import os\n\ndef load():\n    size = 1\n    if size > 1:\n        os.abort()\n"
    project.write({"shop.py": shop, "test_it.py": "import shop\ndef test_it(): shop.load()\n"})
    project.commit()
    project.run()
    project.edit("shop.py", "size = 1", "size = 2")
    assert triaged().ret != 0
    assert "shop.py:4" in project.command("report").stdout.str()


@needs_tracing
def test_a_word_in_the_error_ties_no_file_that_the_run_never_loaded(project):
    test = "import os\n\ndef test_it():\n    {'a': 1}[os.environ.get('KEY', 'a')]\n"
    project.write({"test_it.py": test, "tool.py": "KEYS = ['total']\n", "ci.yml": "total: 1\n"})
    project.commit()
    project.write({"tool.py": "KEYS = []\n", "ci.yml": "other: 1\n"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEY", "total")
        assert project.run() == 1
    assert project.suspects() == {"test_it": None}


@pytest.mark.parametrize("source", ["src/speedups.c", "rates.def"])
def test_an_input_of_a_build_is_a_possible_suspect(project, source):
    test = "import built\n\ndef test_vat():\n    assert built.VAT == 20\n"
    project.write({".gitignore": "built.py\nreport.json\nstd*\n", "test_it.py": test})
    project.write({source: "20\n", "Makefile": "built.py: rates.def\n", "todo.txt": "a\n"})
    project.commit()
    project.write({source: "2\n", "built.py": "VAT = 2\n", "todo.txt": "b\n"})
    project.run()
    [cause] = project.report["causes"]
    assert [(s["path"], s["likely"]) for s in cause["suspects"]] == [(source, False)]


@needs_tracing
def test_among_many_upgrades_only_the_error_makes_one_likely(project, tmp_path, monkeypatch):
    def install(version, **sources):
        site = tmp_path / version / "site-packages"
        for name in ("forms", "money", "dates", "idle", "pytest_idle"):
            info = site / f"{name}-{version}.dist-info"
            info.mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: {name}")
            (info / "RECORD").write_text(f"{name}.py,,")
            (site / f"{name}.py").write_text(sources.get(name, ""))
        monkeypatch.setenv("PYTHONPATH", os.fspath(site))

    test = """
        import os, dates, money, shop

        def test_class(): money.one(); shop.field().label
        def test_raised(): money.one(); dates.parse()
        def test_value(): assert money.one() == 1
        def test_unrelated(): assert "/1/" in os.environ["PYTHONPATH"]
    """
    project.write({"test_it.py": test, "shop.py": "from forms import Field as field\n"})
    project.commit()
    money, dates = "def one(): return {}", "def parse(): return 1 / {}"
    install("1", forms="class Field: label = 1", money=money.format(1), dates=dates.format(1))
    assert project.run() == 0
    install("2", forms="class Field: pass", money=money.format(2), dates=dates.format(0))
    project.run()
    assert firsts(project) == {
        "test_class": ("forms 1 → 2", True),
        "test_raised": ("dates 1 → 2", True),
        "test_value": ("money 1 → 2", False),
    }


def test_another_interpreter_is_a_suspect_and_likely_where_its_library_lacks_a_name(project):
    test = "import datetime\ndef test_name(): datetime.GONE\ndef test_value(): assert 0\n"
    project.write({"test_it.py": test})
    project.commit()
    project.run()
    failing = {card.nodeid: card.record for card in Store(project.root / ".triage").cards()}
    now = identify(project.root).identity
    then = now._replace(id="then", python="3.8.1")
    baselines = Baselines(project.root, now, None, lambda: [(then, failing)], lambda digest: None)
    search = SuspectSearch(project.root, baselines, {}, (), ())
    for test, record in failing.items():
        search.run({test: record}, (), {}, {})

    found = {test[12:]: (str(s), s.likely) for test, [s] in search.suspects.items()}
    python = f"python 3.8.1 → {platform.python_version()}"
    assert found == {"test_name": (python, True), "test_value": (python, False)}
    suspects = search.suspects["test_it.py::test_name"]
    assert (
        "or run the tests on 3.8.1" in suspect_step(suspects, failing["test_it.py::test_name"]).text
    )
    assert (still_present(suspects, now), still_present(suspects, then)) == (suspects, ())


def test_a_far_fetched_chain_of_names_is_no_lead_to_a_package(project, tmp_path, monkeypatch):
    def install(version):
        info = tmp_path / version / "site-packages" / f"certs-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: certs")
        (info / "RECORD").write_text("certs.py,,")
        (info.parent / "certs.py").write_text(f"SIZE = {version}")
        monkeypatch.setenv("PYTHONPATH", os.fspath(info.parent))

    shop = """
        import certs

        class Server:
            def secure(self): return certs.SIZE

        def page(served=False): return Server() if served else "page"
    """
    test = """
        import os, shop

        def test_page(): assert shop.page() and "/1/" in os.environ["PYTHONPATH"]
    """
    project.write({"test_it.py": test, "shop.py": shop})
    project.commit()
    install("1")
    assert project.run() == 0
    install("2")
    assert project.run() == 1
    [cause] = project.report["causes"]
    assert not cause["suspects"]
