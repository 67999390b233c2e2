"""`--triage-with`, in real runs of pytest without `--triage`."""

import sys

import pytest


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


@pytest.mark.parametrize(
    ("condition", "message"),
    [("sead=1", "'sead' is not one of beside, clock,"), ("repeat=0", "repeat=0: it must be at")],
)
def test_a_bad_condition_is_a_usage_error(under, condition, message):
    result = under(condition)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()
