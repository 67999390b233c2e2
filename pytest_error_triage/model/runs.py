"""How a run was started, and on what."""

from typing import NamedTuple


class Invocation(NamedTuple):
    """How a run was started: enough to start it again, and no secret."""

    #: Options that affect a test, the random seed among them. For a command, its whole argv.
    options: tuple[str, ...] = ()
    #: The paths and the `-k`, `-m`, `--ignore` and `--deselect` options that chose the tests.
    selection: tuple[str, ...] = ()
    #: The working folder, relative to the root.
    cwd: str = "."
    rootdir: str = ""
    #: It was started as `python -m pytest`, which makes the working folder importable.
    as_module: bool = False
    seconds: float = 0.0
    #: An argument held a secret, so `options` is not enough to start it again.
    masked: bool = False
    #: The file that --triage-config named, from the root.
    config: str = ""
    #: The flags, without their values, that were not kept because repeating them may do harm.
    left_out: tuple[str, ...] = ()
    #: Those of them that the project defines, with their values, for a command that a person reads.
    own_options: tuple[str, ...] = ()
    #: TZ and PYTHONHASHSEED, where they were set, each as NAME=VALUE.
    variables: tuple[str, ...] = ()
    #: Where only `python -m` makes the working folder importable: "always", for tests "below" it,
    #: or nowhere.
    needs_module: str = ""
    #: That of assertions. It decides how much of a value an error shows.
    verbosity: int = 0
    #: The interpreter's own options that can change a result, such as -bb and -Werror.
    python_options: tuple[str, ...] = ()
    #: The folder of programs of tox's or nox's environment, from the root. It is on nobody's PATH.
    scripts: str = ""
    #: pytest-cov's options that say what to measure, and how much of it must run.
    coverage_options: tuple[str, ...] = ()


class Package(NamedTuple):
    """An installed distribution."""

    name: str
    version: str


class EditedFile(NamedTuple):
    """A file that differs from the commit."""

    #: From the root, with forward slashes.
    path: str
    #: Of its content, which the store may keep under this key. Empty for a deleted file.
    digest: str = ""


class Condition(NamedTuple):
    """Something outside the code that can change a result, and is no secret: TZ, a seed."""

    name: str
    value: str


class StaleBuild(NamedTuple):
    """The project's compiled modules are older than a source, so they may hold other code."""

    #: The newest source.
    path: str
    #: When the newest module was built. It tells one such build from another.
    time: float


class RunIdentity(NamedTuple):
    """Which run this was, and on what. A field is empty where it could not be known."""

    #: Unique across machines.
    id: str
    time: float
    commit: str = ""
    branch: str = ""
    #: The uncommitted changes. Outside git, every source file.
    edits: tuple[EditedFile, ...] = ()
    #: A digest that two runs share only if they ran the same code.
    code: str = ""
    python: str = ""
    packages: tuple[Package, ...] = ()
    ci_job: str = ""
    conditions: tuple[Condition, ...] = ()
    #: The name that --triage-env, tox or nox gave it.
    environment: str = ""
    #: The merge base with which it was compared, if a base was named.
    base_commit: str = ""
    #: The jobs of one CI run share it.
    pipeline: str = ""
    #: The name of its job, which stays the same from one CI run to the next.
    job: str = ""
    #: The packages that were installed from a path, a URL or a repository. None if not recorded.
    not_from_index: tuple[str, ...] | None = None
    stale_build: StaleBuild | None = None
    #: A digest of its `.env` files, which git seldom knows. It never leaves this machine.
    dotenv: str = ""
    #: The modules of which the tests imported an installed copy from before their last edit.
    stale: tuple[str, ...] = ()
    #: The on-or-off variables that are named after the project, such as SHOP_NO_EXTENSIONS=1.
    switches: tuple[str, ...] = ()


class History(NamedTuple):
    """How a test fared in the stored runs."""

    #: Its latest results, oldest first: "passed", "skipped", or the outcome of a record.
    recent: tuple[str, ...] = ()
    #: Of the runs of code on which it could pass: how many failed, and how many there were.
    flaky_failures: int = 0
    flaky_runs: int = 0
    #: All those failures were TRANSIENT, so they do not account for a failure of another kind.
    only_transient: bool = False
