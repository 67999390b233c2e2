"""The same kinds by other mechanisms, and sound tests that an experiment could break."""

from bench import Case

CASES = [
    Case(
        name="shared_fixture_emptied",
        kind="order",
        test="test_stock.py::test_has_tea",
        other="test_stock.py::test_sell_out",
        state=["shelf"],
        run_first=False,
        files={
            "test_stock.py": """
                import pytest

                @pytest.fixture(scope="module")
                def shelf():
                    return {"tea": 3}

                def test_has_tea(shelf):
                    assert "tea" in shelf

                def test_sell_out(shelf):
                    shelf.clear()

                def test_restock(shelf):
                    shelf["tea"] = 1
            """,
        },
    ),
    Case(
        name="lock_file_left_behind",
        kind="order",
        test="test_sync.py::test_starts",
        other="test_sync.py::test_crashes",
        state=["sync.lock"],
        error="FileExistsError",
        files={
            "test_sync.py": """
                import tempfile
                from pathlib import Path
                import pytest

                def sync(work):
                    lock = Path(tempfile.gettempdir(), "sync.lock")
                    lock.touch(exist_ok=False)
                    work()
                    lock.unlink()

                def test_crashes():
                    pytest.raises(ZeroDivisionError, sync, lambda: 1 / 0)

                def test_starts():
                    sync(list)
            """,
        },
    ),
    Case(
        name="ids_sorted_as_if_in_sequence",
        kind="random",
        test="test_ids.py::test_older_comes_first",
        run_first=False,
        files={
            "test_ids.py": """
                import uuid

                def test_older_comes_first():
                    older, newer = uuid.uuid4(), uuid.uuid4()
                    assert min(older, newer) == older
            """,
        },
    ),
    Case(
        name="attribute_set_after_start",
        kind="timing",
        test="test_worker.py::test_greets",
        run_first=False,
        files={
            "test_worker.py": """
                import threading
                import time

                class Worker(threading.Thread):
                    greeting = said = None

                    def run(self):
                        time.sleep(0.015)
                        self.said = self.greeting

                def test_greets():
                    worker = Worker()
                    worker.start()
                    worker.greeting = "hello"
                    worker.join()
                    assert worker.said == "hello"
            """,
        },
    ),
    Case(
        name="results_taken_as_completed",
        kind="timing",
        test="test_pool.py::test_squares",
        run_first=False,
        files={
            "test_pool.py": """
                import time
                from concurrent.futures import ThreadPoolExecutor

                def test_squares():
                    squares = []

                    def square(number):
                        time.sleep(0.03 * number)
                        squares.append(number * number)

                    with ThreadPoolExecutor(2) as pool:
                        pool.map(square, [0, 2])
                    assert squares == [0, 4]
            """,
        },
    ),
    Case(
        name="timer_due_just_before_an_expiry",
        kind="timing",
        test="test_lease.py::test_still_held",
        run_first=False,
        files={
            "test_lease.py": """
                import asyncio

                def test_still_held():
                    async def main():
                        loop = asyncio.get_running_loop()
                        until = loop.time() + 0.25
                        await asyncio.sleep(0.2)
                        return loop.time() < until

                    assert asyncio.run(main())
            """,
        },
    ),
    Case(
        name="second_read_twice",
        kind="timing",
        test="test_stamp.py::test_is_now",
        run_first=False,
        files={
            "test_stamp.py": """
                import time

                def stamped(text):
                    return {"text": text, "at": int(time.time())}

                def test_is_now():
                    assert stamped("hello")["at"] == int(time.time())
            """,
        },
    ),
    Case(
        name="licence_has_run_out",
        kind="clock",
        test="test_licence.py::test_is_valid",
        files={
            "test_licence.py": """
                import time

                def test_is_valid():
                    assert time.time() < 1_700_000_000
            """,
        },
    ),
    Case(
        name="polluter_on_some_draws",
        kind="order",
        test="test_theme.py::test_default",
        other="test_theme.py::test_any_theme",
        state=["SETTINGS"],
        run_first=False,
        files={
            "test_theme.py": """
                import random

                SETTINGS = {"theme": "light"}

                def test_any_theme():
                    SETTINGS["theme"] = random.choice(["light", "light", "dark"])

                def test_default():
                    assert SETTINGS["theme"] == "light"
            """,
        },
    ),
    Case(
        name="listing_sent_to_a_process",  # the patched os.listdir cannot be pickled
        kind=None,
        test="test_listing.py::test_empty",
        error=None,
        run_first=False,
        files={
            "test_listing.py": """
                import multiprocessing
                import os

                def test_empty(tmp_path):
                    with multiprocessing.get_context("fork").Pool(1) as pool:
                        assert pool.apply(os.listdir, [tmp_path]) == []
            """,
        },
    ),
    Case(
        name="sound_under_every_patch",  # a seeded module, a file's age, and a task's first step
        kind=None,
        test="test_sound.py::test_all",
        error=None,
        run_first=False,
        files={
            "test_sound.py": """
                import asyncio
                import random
                import time

                random.seed(1)
                FIRST = random.random()

                def test_all(tmp_path):
                    async def main():
                        task = asyncio.create_task(asyncio.Lock().acquire())
                        await asyncio.sleep(0)
                        return task.done()

                    assert asyncio.run(main())
                    assert FIRST < 0.14
                    assert time.time() - tmp_path.stat().st_mtime < 3600
            """,
        },
    ),
]
