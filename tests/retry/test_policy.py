import pytest

from pytest_error_triage.config.settings import Retry
from pytest_error_triage.model import Attempt, ErrorType, Failure, Frame, Record, Stop, Verdict
from pytest_error_triage.retry.clock import Clock
from pytest_error_triage.retry.policy import Policy, delay_for


class Time:
    def __init__(self):
        self.now, self.waits = 0.0, []

    def sleep(self, seconds):
        self.now += seconds
        self.waits.append(seconds)


@pytest.fixture
def time():
    return Time()


def policy_with(time, **settings):
    return Policy(Retry(**settings), Clock(time.sleep, lambda: time.now))


def failure(endpoint="db:5432", category=ErrorType.TRANSIENT, via="client", **facts):
    frames = (Frame("test_it.py", 1, "test"), Frame("app.py", 2, via), Frame("net.py", 3, "get"))
    return Failure(
        "call", Verdict(category, "rule", "", "", "", endpoint=endpoint, **facts), frames
    )


def run(policy, failure, times=99, retry=None):
    """Play a test that fails `times` times."""
    attempts = [Attempt((failure,))]
    while isinstance(decision := policy.decide(attempts, retry), float | int):
        policy.wait(decision)
        attempts.append(Attempt((failure,) if len(attempts) < times else ()))
    record = Record("test", tuple(attempts), decision)
    policy.tell_breaker(record, {"5432"})
    return len(attempts), decision


def test_waits_double_and_then_run_out(time):
    assert run(policy_with(time), failure()) == (4, Stop.RETRIES)
    assert time.waits == [1, 2, 4]


def test_a_delay_is_capped_and_jitter_only_adds():
    assert delay_for(Retry(max_delay=5), 5000) == 5
    delays = {delay_for(Retry(jitter=0.5), 1) for _ in range(20)}
    assert len(delays) > 1
    assert all(2 <= delay <= 3 for delay in delays)


@pytest.mark.parametrize("category", [c for c in ErrorType if c is not ErrorType.TRANSIENT])
def test_one_lasting_failure_rules_out_a_rerun(time, category):
    assert policy_with(time).decide([Attempt((failure(), failure(category=category)))]) is None


def test_retry_after_is_a_least_wait(time):
    run(policy_with(time), failure(retry_after=3))
    assert time.waits == [3, 3, 4]


@pytest.mark.parametrize("settings", [{"max_delay": 10}, {"budget": 10}])
def test_a_retry_after_that_is_too_long_is_not_waited_for(time, settings):
    assert run(policy_with(time, **settings), failure(retry_after=11)) == (1, Stop.RETRY_AFTER)


def test_the_budget_spans_tests_and_is_never_exceeded(time):
    policy = policy_with(time, budget=4)
    assert run(policy, failure("a:1")) == (3, Stop.BUDGET)
    assert run(policy, failure("b:1")) == (2, Stop.BUDGET)
    assert sum(time.waits) == 4


def test_the_breaker_holds_one_service_only(time):
    policy = policy_with(time)
    run(policy, failure("127.0.0.1:5432"))
    assert run(policy, failure("localhost:5432")) == (1, Stop.BREAKER)
    assert run(policy, failure("localhost:6379"), times=2) == (3, None)


def test_a_dead_service_costs_few_executions(time):
    policy = policy_with(time)
    assert sum(run(policy, failure())[0] for _ in range(200)) == 206


def test_a_probe_that_recovers_closes_the_breaker(time):
    policy = policy_with(time)
    run(policy, failure())
    time.now += 30
    assert run(policy, failure(), times=1) == (2, None)
    assert run(policy, failure(), times=3) == (4, None)


def test_misleading_passes_reopen_the_breaker_ever_more_rarely(time):
    policy, full = policy_with(time, base_delay=0), 0
    for _ in range(20):
        full += run(policy, failure())[0] == 4
        policy.breaker.passed({"5432"})
    assert full == 5


def test_a_test_that_asks_for_more_retries_gets_them(time):
    policy = policy_with(time)
    run(policy, failure())
    assert run(policy, failure(), retry=Retry(max_retries=4)) == (5, Stop.RETRIES)


def test_without_an_endpoint_a_few_callers_of_one_line_are_told_apart(time):
    policy = policy_with(time, base_delay=0)
    callers = ["pay", "pay", "search", "mail", "audit"]
    assert [run(policy, failure("", via=via))[0] for via in callers] == [4, 1, 4, 4, 1]


def test_no_wait_ends_after_the_deadline(time):
    policy = policy_with(time, jitter=0)
    policy.deadline = 5
    assert run(policy, failure()) == (3, Stop.SESSION_TIMEOUT)
    assert time.waits == [1, 2]
