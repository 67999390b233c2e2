import errno
import gc
import json
import socket
import subprocess
import sys
import weakref
from contextlib import ExitStack
from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.objects import attributes
from pytest_error_triage.model import ErrorType, Rule

TRANSIENT, PERMANENT, VALIDATION, CONTEXT = ErrorType
HERE = Path(__file__).parent

if sys.version_info < (3, 11):
    from exceptiongroup import ExceptionGroup


class ShopError(Exception):
    pass


def reset():
    raise ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")


def raise_from(outer, inner=reset):
    try:
        inner()
    except Exception as error:
        raise outer from error


def raise_while_handling(make, inner=reset):
    try:
        inner()
    except Exception as error:
        raise make(error)  # noqa: B904


@pytest.mark.parametrize(
    ("outer", "category"),
    [
        (ShopError("order not found"), TRANSIENT),
        (RuntimeError("no such file or directory"), TRANSIENT),
        (ValueError("could not load the cart"), TRANSIENT),
        (ValueError("timeout must be positive"), VALIDATION),
        (AssertionError("the shop is down"), VALIDATION),
        (TypeError("no cart"), VALIDATION),
        (PermissionError("read only"), PERMANENT),
    ],
)
def test_a_wrapper_takes_the_category_of_its_cause_unless_it_is_a_bug(
    verdict, caught, outer, category
):
    assert verdict(caught(raise_from, outer)).category is category


@pytest.mark.parametrize("outer", [RuntimeError("HTTP 503"), ConnectionError(), TimeoutError()])
def test_a_bug_dressed_as_a_transient_failure_is_a_bug(verdict, caught, outer):
    assert verdict(caught(raise_from, outer, lambda: None.total)).rule == "attribute-missing"


@pytest.mark.parametrize(
    ("make", "category"),
    [
        (lambda error: error.total, VALIDATION),
        (lambda error: int(str(error)), VALIDATION),
        (lambda error: ShopError("the cart is corrupt"), VALIDATION),
        (lambda error: pytest.fail(f"down: {error}"), VALIDATION),
        (lambda error: ShopError(f"could not pay: {error}"), TRANSIENT),
        (lambda error: ShopError(error), TRANSIENT),
    ],
)
def test_an_error_raised_while_handling_a_transient_failure_is_a_bug_unless_it_restates_it(
    verdict, caught, make, category
):
    assert verdict(caught(raise_while_handling, make)).category is category


def test_a_transient_failure_raised_while_handling_a_miss_is_a_transient_failure(verdict, caught):
    error = caught(raise_while_handling, lambda _: TimeoutError(), lambda: {}["cached"])
    assert verdict(error).category is TRANSIENT


def mistake_then_finally():
    try:
        {}["total"]
    finally:
        reset()


def assertion_then_exit():
    with ExitStack() as stack:
        stack.callback(reset)
        raise AssertionError("wrong total")


def cleanup_that_raises_again():
    try:
        {}["total"]
    except KeyError:
        reset()
        raise


def without_source():
    exec("try: {}['total']\nfinally: reset()")


@pytest.mark.parametrize(
    ("function", "error_type"),
    [
        (mistake_then_finally, "KeyError"),
        (assertion_then_exit, "AssertionError"),
        (cleanup_that_raises_again, "KeyError"),
        (without_source, "KeyError"),
    ],
)
def test_a_failing_cleanup_does_not_hide_the_bug_it_replaced(verdict, caught, function, error_type):
    assert verdict(caught(function)).error_type == error_type


@pytest.mark.parametrize(
    ("member", "category"),
    [(BrokenPipeError(), TRANSIENT), (PermissionError(), PERMANENT), (ShopError(), VALIDATION)],
)
def test_a_group_is_transient_only_if_every_member_is(verdict, member, category):
    group = ExceptionGroup("timeout", [TimeoutError(), ExceptionGroup("inner", [member])])
    assert verdict(group).category is category


def test_a_group_too_large_to_read_is_not_transient(verdict):
    members = [TimeoutError() for _ in range(5000)]
    assert verdict(ExceptionGroup("jobs", [*members, KeyError()])).category is VALIDATION


def test_a_network_error_that_the_project_raises_itself_points_at_its_line(caught, dead_port):
    own = Classifier().failure(caught(reset), root=HERE)
    assert own.verdict.category is TRANSIENT
    assert own.verdict.next_step.startswith(f"Check the code at {own.where} for a bug")
    with socket.socket() as client:
        real = Classifier().verdict(caught(client.connect, ("127.0.0.1", dead_port)))
    assert real.next_step.startswith("Start the service")


def test_structure_beats_words(verdict):
    assert verdict(ConnectionResetError("file not found")).category is TRANSIENT
    assert verdict(FileNotFoundError("connection refused")).category is PERMANENT
    assert verdict(OSError(errno.EHOSTUNREACH, "?")).evidence == "errno EHOSTUNREACH"
    assert verdict(SystemExit(429)).category is VALIDATION


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ("raise ConnectionResetError", "connection-reset"),
        ("import os; os.environ['SHOP_UNSET']", "env-unset"),
        ("print('connection reset by peer'); 1 / 0", "code-error"),
        ("print('assertion failed: paid'); raise TimeoutError", "assertion"),
        ("raise SystemExit(3)  # timed out", "command-failed"),
    ],
)
def test_a_subprocess_is_judged_by_what_it_printed(verdict, caught, source, rule):
    error = caught(subprocess.run, [sys.executable, "-c", source], check=True, capture_output=True)
    assert verdict(error).rule == rule


def test_frames_go_on_into_the_deciding_cause_and_leave_out_libraries(caught):
    error = caught(raise_from, ShopError(), lambda: json.loads("{"))
    failure = Classifier().failure(error, root=HERE, phase="setup")
    functions = [frame.function for frame in failure.frames]
    assert functions == ["caught", "raise_from", "raise_from", "<lambda>"]
    assert (failure.phase, failure.where.path, failure.text) == ("setup", "test_exceptions.py", "")
    assert str(failure.where) in failure.verdict.next_step


def test_a_syntax_errors_own_place_comes_last(caught):
    error = caught(compile, "\n\npay(", str(HERE / "cart.py"), "exec")
    assert str(Classifier().failure(error, root=HERE).where) == "cart.py:3"


def test_no_exception_is_kept(caught):
    classifier, error = Classifier(), caught(raise_from, ShopError())
    failure, reference = classifier.failure(error, root=HERE), weakref.ref(error)
    del error
    gc.collect()
    assert (reference(), failure.verdict.category) == (None, TRANSIENT)


def test_a_deprecated_attribute_is_left_alone(verdict, recwarn):
    class OldError(Exception):
        @property
        def code(self):
            import warnings

            warnings.warn("use status", DeprecationWarning, stacklevel=2)

    verdict(OldError())
    assert not recwarn


class TestUserRules:
    @pytest.mark.parametrize(
        "condition",
        [
            {"exception": ("ShopError",)},
            {"exception": (f"{ShopError.__module__}.ShopError",)},
            {"exception": ("Exception",), "message": "TRY later"},
            {"status": (409,)},
            {"code": ("cart_busy",)},
            {"path": ("tests/**/test_*.py",)},
            {"path": ("tests/",)},
        ],
    )
    def test_they_come_first(self, condition):
        classifier = Classifier([Rule("mine", TRANSIENT, **condition)])
        error = ShopError("HTTP 409 cart_busy: try later")
        assert classifier.verdict(error, path="tests/test_cart.py").rule == "mine"
        assert classifier.verdict(KeyError("cart"), path="unit/test_cart.py").rule != "mine"

    def test_they_reach_a_cause_but_not_through_an_assertion(self, caught):
        rule = Rule("mine", PERMANENT, "{endpoint} is gone | gone", exception=("OSError",))
        verdict = Classifier([rule]).verdict
        assert verdict(caught(raise_from, ShopError())).cause == "gone"
        assert verdict(caught(raise_from, AssertionError())).rule == "assertion"


class TestBadInput:
    def test_an_error_that_cannot_be_printed_is_judged_by_its_type(self, verdict):
        class MuteError(ConnectionResetError):
            def __str__(self):
                raise RuntimeError

            def __getattr__(self, name):
                raise RuntimeError

        assert verdict(MuteError()).category is TRANSIENT

    def test_an_error_that_cannot_be_read_at_all_is_not_transient(self, verdict, monkeypatch):
        monkeypatch.undo()  # here the classifier's fallback is what is tested

        class TrapError(Exception):
            def __getattribute__(self, name):
                raise GeneratorExit

        assert verdict(TrapError()).rule == "unrecognised"

    def test_a_cycle_ends(self, verdict):
        one, other = ShopError(), ShopError()
        one.__cause__, other.__cause__ = other, one
        assert verdict(one).evidence == "ShopError"

    def test_the_unread_root_of_a_very_deep_chain_makes_nothing_transient(self, verdict):
        error = TimeoutError()
        for _ in range(3000):
            error, cause = ShopError(), error
            error.__cause__ = cause
        assert verdict(error).evidence == "ShopError"

    @pytest.mark.parametrize("make", [str, Exception, lambda t: t.encode(errors="surrogatepass")])
    def test_a_huge_message_with_a_lone_surrogate_gives_a_small_valid_verdict(self, verdict, make):
        found = verdict(make("\ud800" + "x" * 50_000_000 + "\nconnection refused"))
        assert found.category is TRANSIENT
        assert len("".join(map(str, found)).encode()) < 2000


def test_a_missing_form_field_is_named_by_its_key(verdict):
    class BadRequestKeyError(KeyError):
        def __str__(self):
            return "400 Bad Request"

    assert "key 'colour'" in verdict(BadRequestKeyError("colour")).next_step


def test_an_object_whose_attributes_cannot_be_read_has_none():
    class DeadProxy:
        @property
        def __dict__(self):
            raise ReferenceError("weakly-referenced object no longer exists")

    assert attributes(DeadProxy()) == {}
