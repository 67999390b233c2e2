import pytest

from pytest_error_triage.model import Invocation
from pytest_error_triage.plan.replay import Option, asks_to_write, from_elsewhere, is_safe


def option(word, **definition):
    flag, joint, value = word.partition("=")
    return Option(flag, (value,) if joint else (), **definition)


SAFE = """--base-url=http://shop.invalid --browser=firefox --ds=shop.settings --run-slow --reuse-db
    --no-migrations --timeout=5 --asyncio-mode=auto --record-mode=none --postgresql-port=5433"""
UNSAFE = """--snapshot-update --inline-snapshot=fix --force-regen --record-mode=all --create-db
    --alluredir=out --clean-alluredir --splits=2 --group=1 --shard-id=0 --store-durations
    --benchmark-save=a --mpl-generate-path=x --testmon --never-heard-of --never-heard-of=1
    --run-and-overwrite --report-url=http://shop.invalid"""


@pytest.mark.parametrize("word", SAFE.split() + UNSAFE.split())
def test_an_option_is_replayed_only_if_it_shows_itself_to_be_an_input(word):
    assert is_safe(option(word)) == (word in SAFE.split())


def test_a_projects_own_option_is_an_input_unless_it_says_otherwise():
    assert is_safe(option("--tenant=acme", own=True))
    assert not is_safe(option("--goldens=dir", own=True, help="overwrite the files there"))
    assert not is_safe(option("--goldens=refresh", own=True))
    assert not is_safe(option("--yolo", own=True))


def test_addopts_loses_only_what_says_that_it_writes():
    assert asks_to_write(option("--snapshot-update"))
    assert not asks_to_write(option("--never-heard-of"))
    assert not asks_to_write(option("--no-clean"))


def test_an_artifact_chooses_no_path_module_or_host():
    kept = ("-mnot slow", "--randomly-seed=7", "--browser=webkit", "--run-slow", "--timeout=2.5")
    dropped = """-pevil -ocache_dir=/ -c/etc/x --basetemp=/home -Wignore::evil.W --ds=evil
        --base-url=http://evil.invalid --driver=evil.mod --backend=../x --snapshot-update
        --run-anything --triage-config=x @file ../../test_x.py"""
    invocation = Invocation((*dropped.split(), *kept), ("/etc",), "../..", "/", config="/x")
    safe = from_elsewhere(invocation._replace(left_out=("--old", "$(evil)")))
    assert safe._replace(left_out=()) == Invocation(kept)
    assert {"--old", "-p", "--basetemp", "--base-url"} < {*safe.left_out}
    assert "evil" not in str(safe)
