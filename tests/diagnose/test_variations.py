"""`--triage-with`, in real runs of pytest without `--triage`."""

import sys

import pytest

from pytest_error_triage.experiment.flakiness import touches


@pytest.fixture
def under(pytester):
    def under(*conditions, more=()):
        options = [f"--triage-with={condition}" for condition in conditions]
        return pytester.run(sys.executable, "-m", "pytest", "-s", *options, *more)

    return under


def test_a_seed_holds_every_unseeded_generator_whatever_ran_before(pytester, under):
    pytester.makepyfile(early_plugin="import random\nOWN = random.Random()")
    pytester.makeini("[pytest]\naddopts = -p early_plugin")
    pytester.makepyfile("""
        import random, uuid
        import early_plugin, numpy as np

        OWN = random.Random()

        def test_neighbour():
            OWN.random(), early_plugin.OWN.random()
            random.random(), random.Random(), np.random.random(), np.random.default_rng()
            uuid.uuid4()

        def test_draws():
            draws = random.random(), random.Random().random(), np.random.random()
            draws += OWN.random(), early_plugin.OWN.random()
            print("\\ndraws", *draws, np.random.default_rng().random(), uuid.uuid4())
            assert random.Random(1).random() == 0.13436424411240122
            assert uuid.uuid4() != uuid.uuid4()
    """)

    def draws(result):
        assert result.ret == 0
        return [line.split()[1:] for line in result.outlines if line.startswith("draws")]

    first, second = draws(under("seed=3", "urandom=3", "repeat=2"))
    assert draws(under("seed=4", "urandom=4", more=["-k", "test_draws"])) == [second]
    assert not {*first} & {*second}


def test_forked_children_draw_differently_under_a_seed(pytester, under):
    pytester.makepyfile("""
        import multiprocessing, random, uuid

        def test_it():
            context = multiprocessing.get_context("fork")
            queue = context.SimpleQueue()

            def draw():
                queue.put((random.Random().random(), uuid.uuid4()))

            for _ in range(2):
                context.Process(target=draw).start()
            draw()
            assert len({value for _ in range(3) for value in queue.get()}) == 6
    """)
    under("seed=3", "urandom=3").assert_outcomes(passed=1)


def test_a_seed_that_the_project_chose_is_left_alone(pytester, under):
    pytester.makepyfile("""
        import copy, random
        import numpy as np

        OWN = random.Random()
        OWN.seed(1)
        COPY = copy.copy(OWN)
        random.seed(1)
        np.random.seed(1)

        def test_draws():
            assert (random.random(), np.random.random()) == (0.13436424411240122, 0.417022004702574)
            assert OWN.random() == COPY.random() == 0.13436424411240122
    """)
    under("seed=3").assert_outcomes(passed=1)


def test_a_repeated_test_gets_new_fixtures_and_shares_the_wider_ones(pytester, under):
    pytester.makepyfile('''
        """
        >>> EVENTS is not None
        True
        """
        import unittest, pytest
        EVENTS = []

        @pytest.fixture
        def fresh():
            yield []
            EVENTS.append("down")

        class TestPlain:
            def test_instance(self, fresh):
                assert not fresh and not hasattr(self, "used")
                self.used = fresh.append(1)

        class Case(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                EVENTS.append("class")

            def test_instance(self):
                assert not hasattr(self, "used")
                self.used = True

        def test_events():
            assert EVENTS == ["down", "down", "down", "class"]
    ''')
    under("repeat=3", more=["--doctest-modules"]).assert_outcomes(passed=12)


def test_the_clock_and_listings_are_as_asked(pytester, under):
    pytester.makepyfile("""
        import datetime, glob, os, shutil
        from os import listdir
        import pytest

        TODAY = datetime.datetime.now(datetime.timezone.utc)

        class Holder:
            read = os.listdir

        def test_clock():
            assert TODAY.isoformat().startswith("2032-02-29T23:59")

        def test_listings(tmp_path):
            for name in "bca":
                (tmp_path / name).touch()
            for found in (tmp_path.iterdir(), tmp_path.glob("*"), os.scandir(tmp_path)):
                assert [entry.name for entry in found] == ["c", "b", "a"]
            assert listdir(tmp_path) == Holder().read(tmp_path) == ["c", "b", "a"]
            assert glob.glob("*", root_dir=tmp_path) == next(os.walk(tmp_path))[2] == list("cba")
            shutil.rmtree(tmp_path)
            pytest.raises(FileNotFoundError, os.scandir, tmp_path)
    """)
    under("clock=2032-02-29T23:59+00:00", "listing=reversed").assert_outcomes(passed=2)


def test_late_starts_delay_all_kinds_of_work_and_break_no_promise(pytester, under):
    pytester.makepyfile("""
        import asyncio, subprocess, sys, threading, time
        import pytest

        @pytest.fixture(autouse=True)
        def is_delayed():
            start = time.monotonic()
            yield
            assert time.monotonic() - start >= 0.2

        def test_thread():
            thread = threading.Thread(target=int)
            thread.start()
            thread.join()

        def test_process():
            pytest.raises(FileNotFoundError, subprocess.run, ["no-such-program"])
            assert subprocess.run([sys.executable, "-c", "exit(3)"]).returncode == 3

        def test_a_stopped_process_leaves_no_thread():
            threads = threading.enumerate()
            with subprocess.Popen([sys.executable, "-c", ""]):
                assert threading.enumerate() == threads

        def test_tasks_keep_their_order():
            async def main():
                task = asyncio.create_task(asyncio.Lock().acquire())
                await asyncio.sleep(0)
                assert task.done()

            asyncio.run(main())

        def test_sleep():
            time.sleep(0.001)
    """)
    under("late=0.2", "oversleep=0.2").assert_outcomes(passed=5)


def test_an_early_thread_gets_ahead_of_its_starter(pytester, under):
    pytester.makepyfile("""
        import sys, threading, time

        def test_it():
            start = time.monotonic()
            threading.Thread(target=int).start()
            assert time.monotonic() - start >= 0.2 and sys.getswitchinterval() < 0.001
    """)
    under("early=0.2", "switch=0.0001").assert_outcomes(passed=1)


def test_the_first_thread_or_job_is_overtaken_and_a_reader_of_the_clock_stalls(pytester, under):
    pytester.makepyfile("""
        import datetime, threading, time
        from concurrent.futures import ThreadPoolExecutor

        def test_threads():
            second = threading.Thread(target=int)
            first = threading.Thread(target=lambda: seen.append(second.ident))
            seen = []
            first.start(), second.start(), first.join()
            assert seen == [second.ident]

        def test_jobs():
            done = []
            with ThreadPoolExecutor(2) as pool:
                pool.map(done.append, "ab")
            assert done == ["b", "a"]

        def test_clocks():
            assert (datetime.datetime.now() - datetime.datetime.now()).total_seconds() <= -0.1
            assert time.monotonic() - time.monotonic() <= -0.1
    """)
    under("overtake=0.3", "stall=0.1").assert_outcomes(passed=3)


def test_a_short_test_beside_a_slow_one_meets_it(pytester, under):
    pytester.makepyfile(
        test_it="""
        import pathlib, time
        LOCK = pathlib.Path("lock")

        def test_short():
            assert not LOCK.exists()

        def test_slow():
            time.sleep(0.3)
            LOCK.touch()
            time.sleep(1)
            LOCK.unlink()
        """
    )
    result = under("beside=test_it.py::test_short", more=["-pxdist"])
    assert result.parseoutcomes()["failed"] == 1
    result.stdout.fnmatch_lines(["FAILED test_it.py::test_short*"])


def test_every_kind_of_wait_ends_late_and_timers_keep_their_order(pytester, under):
    pytester.makepyfile("""
        import asyncio, multiprocessing, queue, threading, time
        import pytest

        @pytest.fixture(autouse=True)
        def is_delayed():
            start = time.monotonic()
            yield
            assert time.monotonic() - start >= 0.3

        def test_event():
            assert not threading.Event().wait(0.001)

        def test_queue():
            pytest.raises(queue.Empty, queue.Queue().get, timeout=0.001)

        def test_timers():
            async def main():
                loop, fired = asyncio.get_running_loop(), []
                now = loop.time()
                loop.call_at(now + 0.002, fired.append, "second")
                loop.call_at(now + 0.001, fired.append, "first")
                loop.call_at(now + 0.001, fired.append, "cancelled").cancel()
                await asyncio.sleep(0.01)
                assert fired == ["first", "second"]

            asyncio.run(main())
    """)
    under("oversleep=0.3").assert_outcomes(passed=3)


def test_a_delay_with_a_point_comes_once_and_only_there(pytester, under):
    pytester.makepyfile(
        test_it="""
        import threading, time
        from pytest_error_triage.runner.variations import early, late, oversleep, stall

        def test_it(monkeypatch):
            slept = []
            for module in (early, late, oversleep, stall):
                monkeypatch.setattr(module, "sleep", slept.append)
            for seconds in (1, 2, 3):
                time.sleep(seconds)
                thread = threading.Thread(target=int)
                thread.start(), thread.join()
                time.monotonic()
            assert slept == [1, 40, 2, 10, 30, 3, 20]
        """
    )
    points = "oversleep=10@{}:9#2", "late=20@{}:11#3", "early=30@{}:11#2", "stall=40@{}:12"
    under(*(point.format("test_it.py") for point in points)).assert_outcomes(passed=1)


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_a_wait_in_a_child_process_is_seen_and_can_be_lengthened(pytester, under, method):
    pytester.makepyfile(
        test_it=f"""
        import multiprocessing
        from time import monotonic, sleep

        def work(queue):
            start = monotonic()
            sleep(0.001)
            queue.put(monotonic() - start)

        def test_it():
            context = multiprocessing.get_context("{method}")
            queue = context.SimpleQueue()
            child = context.Process(target=work, args=(queue,))
            child.start()
            print("waited", queue.get())
            child.join()
        """
    )
    file = pytester.path / "touches"
    under(f"touches={file}").assert_outcomes(passed=1)
    assert touches.Pause("oversleep", "wait", "test_it.py:6") in touches.read(file).pauses
    printed = under("oversleep=0.3@test_it.py:6").stdout.str()
    assert float(printed.partition("waited")[2].split()[0]) >= 0.3


@pytest.fixture
def touched(pytester, under):
    def touched(source):
        pytester.makepyfile(test_it=source)
        file = pytester.path / "touches"
        under("seed=0", f"touches={file}").assert_outcomes(passed=1)
        return touches.read(file)

    return touched


def test_what_pytest_and_imports_use_is_not_put_down_to_the_test(touched):
    found = touched("import datetime, random, time\ndef test_it(tmp_path, caplog): import csv")
    assert found == touches.Touches(complete=True)


def test_what_a_test_uses_is_seen_through_aliases_threads_and_imports(touched):
    found = touched("""
        import functools, glob, threading, time, uuid
        from random import choice as pick

        SIDE = pick("ab")
        LATER = functools.partial(time.localtime)

        def test_it():
            thread = threading.Thread(target=glob.glob, args=["*"])
            thread.start(), thread.join()
            for _ in range(2):
                time.sleep(0.001)
            time.time(), uuid.uuid4(), LATER(), open("log", "w").close()
    """)
    assert found.used == {
        *("random", "random on import", "urandom", "listing", "clock"),
        *("thread", "wait", "system", "shared place"),
    }
    assert "zone" in found.possible
    assert {(pause.variation, pause.point) for pause in found.pauses} == {
        ("late", "test_it.py:9"),
        ("early", "test_it.py:9"),
        ("oversleep", "test_it.py:11"),
        ("oversleep", "test_it.py:11#2"),
        ("stall", "test_it.py:12"),
    }


@pytest.mark.parametrize(
    "hidden", ["import numpy", "import os; os.system('exit')", "import sys; sys.setprofile(None)"]
)
def test_what_cannot_be_watched_may_use_anything(touched, hidden):
    assert touched(f"def test_it(): {hidden}").may_use("a lever of any name")


def test_a_search_ends_with_the_first_change_and_tears_its_fixtures_down(pytester, under):
    pytester.makepyfile(
        test_it="""
        import pytest

        @pytest.fixture(scope="session")
        def runs():
            yield []
            print("torn down")

        def test_it(runs):
            runs.append(1)
            assert len(runs) < 3
        """
    )
    result = under("repeat=9", "until=test_it.py::test_it")
    result.assert_outcomes(passed=2, failed=1)
    assert "torn down" in result.stdout.str()


def test_the_heap_moves_what_forks_would_share(pytester, under):
    pytester.makepyfile("""
        import os
        from pytest_error_triage.runner.variations import heap

        class Thing: ...

        def test_it():
            orders = set()
            for number in range(24):
                if not (pid := os.fork()):
                    heap.install(None, str(number))
                    # The first few take the places that were freed just now, in any fork.
                    things = [Thing() for _ in range(200)][-4:]
                    os._exit(things.index(next(iter({*things}))))
                orders.add(os.waitpid(pid, 0)[1])
            assert len(orders) > 1
    """)
    under().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("sead=1", "'sead' is not one of beside, clock,"),
        ("repeat=0", "repeat=0: it must be at"),
        ("late=1@here", "give FILE:LINE"),
        ("oversleep=-1", "give a number of seconds"),
    ],
)
def test_a_bad_condition_is_a_usage_error(under, condition, message):
    result = under(condition)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()
