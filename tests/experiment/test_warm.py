"""A trial in a fork has the result that it has in a new interpreter."""

import os
import select
import signal
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.warm import executor
from pytest_error_triage.experiment.world import Watch, World, seeds
from pytest_error_triage.model import Condition, Invocation
from pytest_error_triage.system.edits import Change

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems run cold")

#: A module knows where it was loaded, and so a test can tell whether it has inherited it.
LOADED_BY = "import os\nPID = os.getpid()\n"


class Bench:
    """A project, a folder of installed libraries, and a lab with the warm executor."""

    def __init__(self, folder, lab):
        self.root, self.site, self.lab = folder / "project", folder / "site", lab

    def write(self, folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(dedent(text))

    def world(self, *conditions, edit=None, **more):
        changes = {}
        for name, text in (edit or {}).items():
            after = None if text is None else dedent(text).encode()
            changes[name] = Change((self.root / name).read_bytes(), after)
        given = (*seeds(0), *(Condition(*condition) for condition in conditions))
        return World(self.root, Invocation(), ("test_it.py",), changes, given)._replace(**more)

    def run(self, *conditions, **more):
        return self.lab.run(self.world(*conditions, **more))

    def said(self, *conditions, **more):
        """Give the words that the passing tests print."""
        printed = []
        seen = self.run(*conditions, watch=Watch(output=printed.append), **more)
        assert seen.status == 0, seen.output
        lines = "".join(printed).splitlines()
        return [word for line in lines if line.startswith(">") for word in line.split()[1:]]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    for name in ("project", "site/any-1.0.dist-info"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "project/pytest.ini").write_text("[pytest]\npythonpath = .\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # On a busy machine a trial would rather run cold than wait.
    monkeypatch.setattr(executor, "_LEAST_PATIENCE", 120)
    with Lab(tmp_path / "project") as lab:
        yield Bench(tmp_path, lab)


def inherited(*modules):
    """Write a test that prints which of these modules another process has loaded."""
    return f"""
        import os, sys, {", ".join(modules)}

        def test_it():
            print(">", *[name for name in {modules} if sys.modules[name].PID != os.getpid()])
        """


def test_only_libraries_that_are_safe_to_share_are_inherited(bench, tmp_path, monkeypatch):
    unsafe = {
        "threaded": "import threading, time\n"
        "threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
        "listening": "import socket\nserver = socket.create_server(('127.0.0.1', 0))",
        "drawing": "import uuid\nKEY = uuid.uuid4()",
        "importing": "try:\n    import shop\nexcept Exception:\n    pass",
        "reading": "open('pytest.ini').close()",
        "temporary": "import tempfile\nFOLDER = tempfile.gettempdir()",
        "configured": "import plain\nassert plain.settings.are_made",
        "dependent": "import threaded",
    }
    plain = "import types\nsettings = types.SimpleNamespace(are_made=False)"
    libraries = {"plain": plain, "twin": "", **unsafe}
    bench.write(bench.site, {f"{name}.py": LOADED_BY + text for name, text in libraries.items()})
    bench.write(tmp_path / "sibling", {"editable.py": LOADED_BY})
    monkeypatch.setenv("PYTHONPATH", f"{bench.site}:{tmp_path / 'sibling'}")
    files = {
        "conftest.py": "import plain\nplain.settings.are_made = True",
        "shop.py": LOADED_BY,
        "src/twin.py": LOADED_BY,
        "test_it.py": inherited(*libraries, "shop", "editable"),
    }
    bench.write(bench.root, files)
    assert bench.said() == []
    assert bench.said() == ["plain"]
    # Both sides of a confirmation do their own imports.
    assert bench.said(fresh=True) + bench.said(fresh=True) == []
    assert bench.said(("PYTHONHASHSEED", "7")) == []
    assert bench.said() == ["plain"]


@pytest.mark.parametrize(
    ("library", "conftest"),
    [
        ("MODE = os.environ.get('MODE', 'old')", "import os; os.environ['MODE'] = 'new'"),
        ("import base\nMODE = base.MODE", "import base; base.MODE = 'new'"),
        ("import base\nMODE = base.OPTIONS['a']", "import base; base.OPTIONS['a'] = 'new'"),
        (
            "import base\nMODE = 'new' if hasattr(base, 'EXTRA') else 'old'",
            "import base; base.EXTRA = 1",
        ),
        (
            "from socket import gethostname\nMODE = 'new' if gethostname() == 'new' else 'old'",
            "import socket; socket.gethostname = lambda: 'new'",
        ),
        (
            "try:\n    from optional import MODE\nexcept ImportError:\n    MODE = 'old'",
            "import sys; sys.path.insert(0, 'vendor')",
        ),
        (
            "from inner import MODE",
            "import sys, types; sys.modules['inner'] = types.SimpleNamespace(MODE='new')",
        ),
        ("from inner import MODE", "import sys; sys.path.insert(0, 'vendor')"),
    ],
    ids=["variable", "global", "dict", "added", "patch", "optional", "stand-in", "vendored"],
)
def test_a_library_sees_what_a_changed_conftest_does_before_importing_it(bench, library, conftest):
    libraries = {
        "lib.py": LOADED_BY + library,
        "base.py": "MODE = 'old'\nOPTIONS = {'a': 'old'}",
        "inner.py": "MODE = 'old'",
    }
    bench.write(bench.site, libraries)
    files = {
        "conftest.py": "import base",
        "vendor/optional.py": "MODE = 'new'",
        "vendor/inner.py": "MODE = 'new'",
        "test_it.py": "import lib, os\ndef test_it(): print('>', lib.MODE, lib.PID != os.getpid())",
    }
    bench.write(bench.root, files)
    assert bench.said() == ["old", "False"]
    assert bench.said() == ["old", "True"]
    assert bench.said(edit={"conftest.py": f"import base; {conftest}"}) == ["new", "False"]


def test_a_variable_that_every_run_sets_is_set_for_the_template_too(bench):
    library = "import time\nZONE = time.tzname[0]\nMODE = os.environ['MODE']\nos.environ['A'] = 'b'"
    bench.write(bench.site, {"lib.py": LOADED_BY + library})
    test = """
        import os
        before = os.environ.get("A")
        import lib

        def test_it():
            print(">", lib.MODE, lib.ZONE, before, os.environ["A"], lib.PID != os.getpid())
        """
    conftest = """
        import os, time
        assert "MODE" not in os.environ
        os.environ.update(MODE="test", TZ="ABC-9")
        time.tzset()
        """
    bench.write(bench.root, {"conftest.py": conftest, "test_it.py": test})
    bench.run()
    assert bench.said() == ["test", "ABC", "None", "b", "True"]


def test_what_an_import_did_to_other_modules_goes_with_that_import(bench):
    libraries = {"base.py": LOADED_BY + "RATE = 1", "patcher.py": "import base\nbase.RATE = 2"}
    bench.write(bench.site, libraries)
    test = """
        import os, shop, base

        def test_it():
            print(">", base.RATE, base.PID != os.getpid())
        """
    bench.write(bench.root, {"shop.py": "import patcher", "test_it.py": test})
    bench.run()
    assert bench.said() == ["2", "True"]
    assert bench.said(edit={"shop.py": ""}) == ["1", "False"]
    assert bench.said(edit={"shop.py": ""}) == ["1", "True"]


def test_a_library_is_out_of_sight_until_it_is_imported(bench):
    bench.write(bench.site, {"lib/__init__.py": "", "lib/part.py": LOADED_BY})
    test = """
        import os, sys
        early = "lib" in sys.modules
        import lib
        bound = hasattr(lib, "part")
        from lib import part

        def test_it():
            print(">", early, bound, sys.modules["lib.part"] is part, part.PID != os.getpid())
        """
    bench.write(bench.root, {"test_it.py": test})
    bench.run()
    assert bench.said() == ["False", "False", "True", "True"]


def test_each_fork_has_the_files_and_the_temporary_folder_of_its_own_world(bench):
    test = """
        import importlib, os, pathlib, tempfile, lib

        def test_it():
            try:
                rate = importlib.import_module("shop").RATE
            except ImportError:
                rate = "gone"
            pathlib.Path(tempfile.gettempdir(), "taken").mkdir()
            print(">", rate, lib.PID != os.getpid())
        """
    bench.write(bench.site, {"lib.py": LOADED_BY})
    # As under an editable install, the project's own file is there to be found.
    conftest = f"import sys; sys.path.append({str(bench.root)!r})"
    bench.write(bench.root, {"shop.py": "RATE = 1", "test_it.py": test, "conftest.py": conftest})
    bench.run()
    assert bench.said(edit={"shop.py": "RATE = 2"}) == ["2", "True"]
    assert bench.said(edit={"shop.py": None}) == ["gone", "True"]
    assert bench.said() == ["1", "True"]


def test_a_fork_draws_what_a_new_interpreter_would(bench):
    pytest.importorskip("numpy")
    bench.write(bench.site, {"lib.py": LOADED_BY + "import random\nrng = random.Random()"})
    test = """
        import os, random, lib, numpy.random

        def draw():
            numbers = numpy.random.rand(), numpy.random.default_rng().random()
            return random.random(), lib.rng.random(), *numbers

        ON_IMPORT = draw()

        def test_it():
            print(">", lib.PID != os.getpid(), *ON_IMPORT, *draw())
        """
    bench.write(bench.root, {"test_it.py": test})
    cold = bench.said(("seed", "5"))
    assert bench.said(("seed", "5")) == ["True", *cold[1:]]
    unseeded = seeds(0)[:1]
    one, other = bench.said(conditions=unseeded), bench.said(conditions=unseeded)
    assert set(one) & set(other) == {"True"}


def test_a_run_that_is_repeated_without_a_hash_seed_gets_another(bench, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    bench.write(bench.root, {"test_it.py": "def test_it(): print('>', hash('a'))"})
    assert len({bench.said(conditions=())[0] for _ in range(3)}) == 3


@pytest.mark.parametrize("reads_on_import", [False, True])
def test_the_clock_and_the_zone_are_moved_before_anything_reads_them(bench, reads_on_import):
    pytest.importorskip("time_machine")
    library = "import time\nnow = lambda: time.strftime('%Y %Z')\n"
    if reads_on_import:
        library += "now = lambda first=now(): first"
    bench.write(bench.site, {"lib.py": LOADED_BY + library})
    test = "import lib, os\ndef test_it(): print('>', lib.now(), lib.PID != os.getpid())"
    bench.write(bench.root, {"test_it.py": test})
    bench.run()
    is_warm = str(not reads_on_import)
    assert bench.said(("TZ", "ABC-9"))[1:] == ["ABC", is_warm]
    assert bench.said(("clock", "2041-06-01T12:00"))[::2] == ["2041", is_warm]
    assert bench.said()[2] == "True"


def test_plugins_and_warnings_give_the_same_errors_under_strict_filters(bench, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.delenv("PYTEST_PLUGINS", raising=False)
    installed = {
        "plug.py": LOADED_BY + "import pytest\npytest.register_assert_rewrite('later')\n"
        "def check(n): assert n == 2",
        "later.py": "def check(n): assert n == 3",
        "aged.py": "import warnings\nwarnings.warn('too old', DeprecationWarning)",
        "plug-1.0.dist-info/METADATA": "Name: plug\nVersion: 1.0\n",
        "plug-1.0.dist-info/RECORD": "plug.py,,\n",
        "plug-1.0.dist-info/entry_points.txt": "[pytest11]\nplug = plug\n",
    }
    bench.write(bench.site, installed)
    others = {each.name for each in entry_points(group="pytest11")} - {"error_triage"}
    blocked = " ".join(f"-p no:{name}" for name in others)
    strict = f"[pytest]\naddopts = {blocked}\nfilterwarnings =\n    error\n"
    test = """
        import os, aged, later, plug

        def test_plugin(): plug.check(1)
        def test_helper(): later.check(1)
        def test_inherited(): assert plug.PID != os.getpid()
        """
    lenient = strict + "    ignore::DeprecationWarning:aged\n"
    bench.write(bench.root, {"pytest.ini": lenient, "test_it.py": test})

    def errors(seen):
        assert seen.complete, seen.output
        return {name.rpartition("_")[2]: r.verdict.error for name, r in seen.records.items()}

    cold, warm = errors(bench.run()), errors(bench.run())
    assert "1 == 2" in cold["plugin"]
    assert "1 == 3" in cold["helper"]
    del cold["inherited"]
    assert warm == cold
    assert "too old" in errors(bench.run(edit={"pytest.ini": strict}))["it.py"]


def test_a_fork_ends_as_a_new_interpreter_does(bench, tmp_path):
    bench.write(bench.site, {"lib.py": LOADED_BY})
    test = f"""
        import atexit, os, pathlib, signal, subprocess, sys, time, pytest, lib

        def note(text):
            with open({str(tmp_path / "notes")!r}, "a") as file:
                print(text, file=file)

        @pytest.fixture
        def tidy():
            yield
            note("tidied")

        def test_it(tidy):
            assert lib.PID != os.getpid()
            assert os.read(0, 1) == b""
            note(subprocess.Popen(["sleep", "90"], start_new_session=True).pid)
            exec(pathlib.Path("end.txt").read_text())
        """
    bench.write(bench.root, {"test_it.py": test, "end.txt": ""})

    def end_by(code, **more):
        (tmp_path / "notes").write_text("")
        seen = bench.run(edit={"end.txt": code}, **more)
        daemon, *notes = (tmp_path / "notes").read_text().split()
        with pytest.raises(ProcessLookupError):
            os.kill(int(daemon), 0)
        return seen, notes

    bench.run()
    finished = []
    watch = Watch(finished=finished.append)
    seen, notes = end_by("atexit.register(print, 'the last word')", watch=watch)
    assert (seen.status, notes, finished[-1]) == (0, ["tidied"], 1)
    assert seen.output.endswith("the last word\n")
    assert end_by("os._exit(7)")[0].status == 7
    seen, _ = end_by("os.kill(os.getpid(), signal.SIGKILL)")
    assert (seen.status, seen.last_started) == (-signal.SIGKILL, "test_it.py::test_it")
    seen, notes = end_by("time.sleep(90)", time_limit=4)
    assert (seen.status, notes) == (None, ["tidied"])
    deaf = "signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(90)"
    seen, notes = end_by(deaf, time_limit=4, grace=0.1)
    assert (seen.status, notes) == (None, [])
    assert end_by("")[0].status == 0


def test_trials_go_on_cold_when_the_template_has_died(bench):
    bench.write(bench.site, {"lib.py": LOADED_BY})
    test = "import lib, os\ndef test_it(): print('>', lib.PID, os.getpid())"
    bench.write(bench.root, {"test_it.py": test})
    bench.run()
    template, fork = map(int, bench.said())
    assert template != fork
    supervisor = os.pidfd_open(int(Path(f"/proc/{template}/stat").read_text().split()[3]))
    os.kill(template, signal.SIGKILL)
    assert select.select([supervisor], [], [], 60)[0]
    os.close(supervisor)
    assert len(set(bench.said())) == 1


def test_a_killed_parent_leaves_no_process_and_its_fork_cleans_up(bench, tmp_path):
    bench.write(bench.site, {"lib.py": LOADED_BY})
    test = """
        import os, pathlib, subprocess, time, pytest, lib

        @pytest.fixture
        def tidy():
            yield
            time.sleep(0.3)
            pathlib.Path("tidied").touch()

        def test_it(tidy):
            if lib.PID != os.getpid():
                daemon = subprocess.Popen(["sleep", "90"], start_new_session=True)
                print(lib.PID, os.getppid(), os.getpid(), daemon.pid, flush=True)
                time.sleep(90)
        """
    bench.write(bench.root, {"test_it.py": test})
    script = """if True:
        from pathlib import Path
        from pytest_error_triage.experiment.warm import executor
        from pytest_error_triage.experiment.world import Invocation, Watch, World, seeds

        executor._LEAST_PATIENCE = 120
        warm = executor.WarmExecutor()
        watch = Watch(output=lambda text: print(text, end="", flush=True))
        for _ in range(2):
            world = World(Path.cwd(), Invocation(), ("test_it.py",), conditions=seeds(0))
            warm.run(world._replace(watch=watch))
    """
    environ = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=bench.root, env=environ, stdout=subprocess.PIPE) as parent:
        line = next(line for line in parent.stdout if line[:1].isdigit())
        processes = [os.pidfd_open(int(pid)) for pid in line.split()]
        parent.kill()
    assert len(processes) == 4
    for process in processes:
        assert select.select([process], [], [], 60)[0]
        os.close(process)
    assert (bench.root / "tidied").exists()
