"""The tracer sees what a test touches, and the test does not see the tracer."""

import argparse
import dis
import sys

import pytest

from pytest_error_triage.changes.tracer import names_used

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")


def test_names_are_read_from_bytecode_as_dis_reads_them():
    many_names = compile(
        "def f(x):\n" + "".join(f" x.a{n}(g{n})\n" for n in range(300)), "", "exec"
    )
    methods = [*vars(argparse.ArgumentParser).values(), *vars(argparse.HelpFormatter).values()]
    codes = [many_names.co_consts[0], *(m.__code__ for m in methods if hasattr(m, "__code__"))]
    for code in codes:
        expected = [
            (instruction.positions.lineno, instruction.argval)
            for instruction in dis.get_instructions(code)
            if instruction.opname.endswith(("LOAD_GLOBAL", "_ATTR", "_FROM", "STORE_GLOBAL"))
            and instruction.opname != "DELETE_ATTR"
        ]
        assert list(names_used(code)) == expected


def test_no_mock_is_called_and_the_changes_are_still_seen(project):
    shop = """
        import io

        RATE = 1

        def rate():
            return RATE

        def fee():
            return 1

        def vat():
            with io.FileIO("sub/../tax.txt") as file:
                return file.read()
    """
    test = """
        import bisect, builtins, dis, inspect, os, sys
        import pytest
        import shop

        BUILTINS = "isinstance sorted open len max set tuple range zip id type str list next any"
        PATCHED = [
            *((builtins, name) for name in BUILTINS.split()),
            *((os.path, name) for name in ("abspath", "normpath", "join")),
            *((os, name) for name in ("fsdecode", "fspath", "getcwd", "sep")),
            *((dis, name) for name in ("get_instructions", "hasname")),
            (sys, "_getframe"), (sys.monitoring, "set_local_events"),
            (bisect, "bisect_right"), (inspect, "CO_OPTIMIZED"),
        ]

        @pytest.mark.parametrize("name", "rate fee vat".split())
        def test_it(name):
            calls = []
            real = [(vars(owner), key, getattr(owner, key)) for owner, key in PATCHED]
            for namespace, key, _ in real:
                namespace[key] = lambda *args, key=key, **options: calls.append(key)
            try:
                value = vars(shop)[name]()
            finally:
                for namespace, key, original in real:
                    namespace[key] = original
            print("calls:", calls)
            assert value in (1, b"1")
    """
    project.write({"shop.py": shop, "tax.txt": "1", "sub/keep": "", "test_it.py": test})
    project.commit()
    project.edit("shop.py", "RATE = 1", "RATE = 2")
    project.edit("shop.py", "return 1", "return 2")
    project.write({"tax.txt": "2"})
    project.run()
    assert project.printed.count("\ncalls: []\n") == 3
    assert project.suspects() == {
        "test_it[rate]": "shop.py:3",
        "test_it[fee]": "shop.py:9",
        "test_it[vat]": "tax.txt:1",
    }
    assert all(cause["suspects"][0]["likely"] for cause in project.report["causes"])


@pytest.mark.parametrize("options", [(), ("-pxdist", "-n1")], ids=str)
def test_a_module_that_a_test_imports_late_is_traced_too(project, options):
    shop = "def fee(big):\n    if big:\n        return {}\n    return {}\n"
    test = """
        from importlib import import_module

        def test_small(): assert import_module("sh" + "op").fee(False) == 1
        def test_big(): assert import_module("sh" + "op").fee(True) == 5
    """
    project.write(
        {"shop.py": shop.format(5, 1) + "\ndef unused():\n    pass\n", "test_it.py": test}
    )
    project.commit()
    project.edit("shop.py", "return 5", "return 6")
    project.edit("shop.py", "pass", "return 0")
    project.run(*options)
    [cause] = project.report["causes"]
    assert (cause["where"], cause["summary"]) == (
        "shop.py:3",
        "likely this change; the test ran it",
    )
