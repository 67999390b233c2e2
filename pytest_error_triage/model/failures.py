"""A failure, its verdict, and the attempts at a test."""

from enum import Enum
from typing import Literal, NamedTuple

from pytest_error_triage.model.nodeids import card_id
from pytest_error_triage.model.runs import History


class _Word(str, Enum):
    """An enum that prints and compares as its value on every Python version."""

    def __str__(self) -> str:
        return str(self.value)


class Action(_Word):
    """What is done about a failure."""

    RETRY = "retry"
    REPORT_USER = "report_user"
    FIX = "fix"
    COMPRESS = "compress"


class ErrorType(_Word):
    """What will make a failure go away. A later member beats an earlier one in a tie."""

    TRANSIENT = "TRANSIENT"
    PERMANENT = "PERMANENT"
    VALIDATION = "VALIDATION"
    CONTEXT = "CONTEXT"

    @property
    def action(self) -> Action:
        return _ACTIONS[self]

    @property
    def remedy(self) -> str:
        """The next step where the user chose the category, with a place for the `{cause}`."""
        return _REMEDIES[self.rank]

    @property
    def rank(self) -> int:
        return list(ErrorType).index(self)


_ACTIONS = dict(zip(ErrorType, Action, strict=True))
_REMEDIES = (
    'Wait for "{cause}" to clear, then run it again.',
    'Change the environment or the account behind "{cause}".',
    'Change the code or the test behind "{cause}".',
    'Shorten the prompt behind "{cause}".',
)


class Stop(_Word):
    """Why a failure that could have been rerun got no further attempt."""

    RETRIES = "retries"
    BREAKER = "breaker"
    BUDGET = "budget"
    RETRY_AFTER = "retry-after"
    HUNG = "hung"
    SHARED_TEARDOWN = "shared-teardown"
    OTHER_PLUGIN = "other-plugin"
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"
    NOT_RUN_HERE = "not-run-here"
    STAND_IN = "stand-in"
    PARAMETERS = "parameters"
    SESSION_TIMEOUT = "session-timeout"
    IN_PROCESS = "in-process"
    HIDDEN_BUG = "hidden-bug"
    PIPED_INPUT = "piped-input"


Outcome = Literal["recovered", "failed", "escalated", "quarantined"]
#: A pytest test, a file that could not be collected, a command, another runner's testcase, or a
#: run that failed as a whole, as for its coverage.
Kind = Literal["test", "collection", "command", "foreign", "run"]


class Rule(NamedTuple):
    """One way to recognise a failure, built in or from `triage.yaml`.

    Every condition that is set must hold. Within a condition, any one value will do.
    """

    id: str
    category: ErrorType
    cause: str = ""
    next_step: str = ""
    #: Class names, bare or dotted. An exception matches through its bases too.
    exception: tuple[str, ...] = ()
    #: A regular expression, searched for in the message in any letter case.
    message: str = ""
    status: tuple[int, ...] = ()
    #: An errno name, WinError, SQLSTATE, or a driver's, API's or gRPC code.
    code: tuple[str, ...] = ()
    #: Globs for the test's file, relative to the root.
    path: tuple[str, ...] = ()


class Frame(NamedTuple):
    """A place in the code. Inside the project, `path` is relative, with forward slashes."""

    path: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Verdict(NamedTuple):
    """A category, why it was chosen, and the facts that a plan needs."""

    category: ErrorType
    rule: str
    #: What the rule matched: "HTTP 503", "errno ECONNRESET".
    evidence: str
    #: One short line for a table: "PAYMENT_KEY is not set".
    cause: str
    #: One imperative sentence that names the variable, module or endpoint.
    next_step: str
    #: The class name and bounded message of the error that decided, which may be wrapped.
    error_type: str = ""
    message: str = ""
    #: The variable, module, file, fixture or name that the error is about.
    subject: str = ""
    #: "host:port", a host or a socket's path.
    endpoint: str = ""
    #: Seconds that the service asked its client to wait.
    retry_after: float | None = None
    #: For CONTEXT: the size of the input, and the most that the model would take.
    tokens: int | None = None
    limit: int | None = None

    @property
    def error(self) -> str:
        return ": ".join(filter(None, (self.error_type, self.message)))


class HiddenError(NamedTuple):
    """An error that happened during a failing attempt, and did not reach the test."""

    #: Where it was found: "the log", "a thread", "a child's stderr".
    source: str
    error: str
    where: Frame | None = None


class Failure(NamedTuple):
    """One error of one attempt. It holds no exception and no live frame."""

    #: "setup", "call", "teardown" or "collect".
    phase: str
    verdict: Verdict
    #: The project's own frames, outermost first. A syntax error's place comes last.
    frames: tuple[Frame, ...] = ()
    #: The traceback or output as the runner printed it, bounded. It may be empty.
    text: str = ""
    #: Where the verdict is on a hidden error: where that was found, and what the test saw instead.
    found_in: str = ""
    symptom: str = ""
    #: Hidden errors that do not explain the failure. They are shown, and change nothing.
    hidden: tuple[HiddenError, ...] = ()
    #: The few lines of a command's output around the error, as they were printed.
    excerpt: str = ""
    #: Other tests or files that must run before for it to show.
    needs: tuple[str, ...] = ()

    @property
    def where(self) -> Frame | None:
        return self.frames[-1] if self.frames else None

    @property
    def service(self) -> tuple[str, str]:
        """What a transient failure was waiting for, and how that let it down."""
        endpoint = self.verdict.endpoint.replace("127.0.0.1", "localhost")
        return endpoint or str(self.where or self.verdict.message), self.verdict.rule


class Attempt(NamedTuple):
    """One execution. It passed if it has no failures."""

    failures: tuple[Failure, ...] = ()
    seconds: float = 0.0
    #: Seconds waited before it.
    waited: float = 0.0
    #: What was done differently: "prompt fitted from 9,412 to 8,192 tokens".
    note: str = ""

    @property
    def failure(self) -> Failure | None:
        """The failure that decides: the first one that a rerun would not cure."""
        if len(self.failures) == 1:
            return self.failures[0]
        lasting = (f for f in self.failures if f.verdict.category is not ErrorType.TRANSIENT)
        return next(lasting, self.failures[0] if self.failures else None)


class Quarantine(NamedTuple):
    """An entry of `triage.yaml` that keeps a test's failure from failing the run."""

    #: A node id, or a glob for node ids.
    test: str
    #: The last day on which it holds, as YYYY-MM-DD.
    until: str
    owner: str = ""
    reason: str = ""


class Record(NamedTuple):
    """All the attempts, in one run, at something that failed at least once."""

    nodeid: str
    attempts: tuple[Attempt, ...]
    stop: Stop | None = None
    kind: Kind = "test"
    #: The xdist worker that ran it.
    worker: str = ""
    #: The id of its cause, where an earlier report has settled that.
    cause: str = ""
    #: The entry that was in force for it.
    quarantine: Quarantine | None = None
    #: What the store knew of the test before this run. None where it had never run.
    history: History | None = None
    #: The end of what its last failing attempt printed and logged.
    output: str = ""
    #: The name of the environment in which it ran, where a report covers more than one run.
    environment: str = ""
    #: Other tests that must run before it for the failure to show, such as a fixture's user.
    needs: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return card_id(self.nodeid)

    @property
    def is_pytest(self) -> bool:
        """Tell whether it is a test or a file that pytest can run again here."""
        return self.kind in ("test", "collection")

    @property
    def failure(self) -> Failure:
        """The deciding failure of the last attempt that failed."""
        for attempt in reversed(self.attempts):
            if failure := attempt.failure:
                return failure
        raise ValueError(f"{self.nodeid} never failed")

    @property
    def verdict(self) -> Verdict:
        return self.failure.verdict

    @property
    def outcome(self) -> Outcome:
        if not self.attempts[-1].failures:
            return "recovered"
        if self.quarantine:
            return "quarantined"
        needs_person = self.verdict.category in (ErrorType.TRANSIENT, ErrorType.PERMANENT)
        return "escalated" if needs_person else "failed"

    @property
    def flaky(self) -> bool:
        """Tell whether it has both passed and failed on one code, for no reason that is known."""
        known_reason = self.verdict.category in (ErrorType.TRANSIENT, ErrorType.PERMANENT)
        history = self.history or History()
        return bool(history.flaky_failures) and not (known_reason or history.only_transient)

    @property
    def waited(self) -> float:
        return sum(attempt.waited for attempt in self.attempts)
