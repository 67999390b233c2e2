"""Work out deterministic repairs from a failure's evidence and the project's source.

A fixer reads files. It never imports the project's code, runs it, or writes anything.
"""

import re
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.fixers import paths
from pytest_error_triage.fixers.candidate import Candidate, MissingPackage
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import parse
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.model import ErrorType, Failure, Step, digest
from pytest_error_triage.text.phrases import command_line

__all__ = ["Candidate", "Package", "candidates", "fingerprint", "obstacle", "plan_step"]

#: The public name of the type of `Candidate.package`.
Package = MissingPackage

#: Each module has `propose(context)`, and is imported only for an error that its pattern finds.
#: An earlier module's candidates rank higher.
_FIXERS = {
    "syntax.search": r"^(Syntax|Indentation|Tab)Error",
    "testing.fixtures": r"fixture '.+' not found|^FixtureLookupError|uses no (argument|fixture)",
    "testing.mocks": r"^(Attribute|Import|ModuleNotFound)Error",
    "imports.removed": r"^(Attribute|Import|ModuleNotFound|Name)Error",
    "names.missing_self": r"^(Type|Attribute|Name)Error",
    "names.undefined": r"^(Name|UnboundLocal)Error",
    "imports.modules": r"^(Import|ModuleNotFound)Error",
    "imports.packages": r"No module named|Cannot find (module|package)",
    "names.attributes": r"^AttributeError",
    "names.keywords": r"^TypeError.*(keyword argument|takes no arguments)",
    "values.concatenation": r"^TypeError.*\bstr\b",
    "values.awaits": r"",
    # None as the value at fault, and not as a word somewhere in a compared text.
    "values.returns": r"^(?!Assertion)\w+: .*\bNone(Type)?\b|\bNone (==|!=|is|in|=) "
    r"|assert None\b|(==|!=|is not|in) None\b|None\w* is not |unexpectedly None|\(None, ",
    "testing.expectations": r"^AssertionError|^: assert ",
}


def _index(project: Path | Index) -> Index:
    return project if isinstance(project, Index) else Index(project)


def candidates(failure: Failure, root: Path | Index, *, speculate: bool = True) -> list[Candidate]:
    """Return the built-in repairs for a failure, likeliest first, whatever the settings allow.

    For several failures, give one `Index` of the root, which reads each file once.
    """
    context = FailureContext(failure, _index(root), speculate=speculate)
    if failure.verdict.category is ErrorType.VALIDATION:
        error = f"{context.error}: {context.message}"
        fixers = [name for name, pattern in _FIXERS.items() if re.search(pattern, error)]
    else:
        fixers = ["testing.timeouts"] if failure.verdict.category is ErrorType.TRANSIENT else []
    found: list[Candidate] = []
    for name in fixers:
        try:
            proposed = list(import_module(f"{__name__}.{name}").propose(context))
        except (RecursionError, UnicodeEncodeError):
            continue  # The code is nested too deeply, or its encoding cannot hold the new name.
        for candidate in proposed:
            known = any((c.files, c.package) == (candidate.files, candidate.package) for c in found)
            wanted = speculate or not candidate.speculative
            if wanted and not known and _is_valid_change(candidate, context.root):
                found.append(candidate)
    return found


def _is_valid_change(candidate: Candidate, root: Path) -> bool:
    """Tell whether a candidate changes something, and leaves valid Python."""
    return candidate.expectation or all(
        data is not None and data != (root / path).read_bytes() and parse(data)
        for path, data in candidate.files.items()
    )


def obstacle(candidate: Candidate, root: Path, settings: Settings) -> str | None:
    """Say why the settings do not let `fix` try a candidate, or None if they do."""
    allowed = settings.destructive_commands
    if package := candidate.package:
        if package.source:
            return f"{package.requirement} comes from {package.source}"
        if not package.declared:
            return "the project does not declare it"
        setting = f"allow_{package.installer}_install"
        if not getattr(allowed, setting, False):
            return f"{setting} is off"
    for path, data in candidate.files.items():
        if reason := paths.refusal(root, path, settings.paths):
            return reason
        if data is None and not allowed.allow_rm_rf:
            return f"it deletes {path}, and allow_rm_rf is off"
    return None if settings.safety.max_auto_retries > 0 else "max_auto_retries is 0"


def plan_step(
    failure: Failure, root: Path | Index, settings: Settings, more: Iterable[Candidate] = ()
) -> Step | None:
    """Return the step that a built-in fixer, or one of `more`, promises. None if none applies."""
    if failure.verdict.category is not ErrorType.VALIDATION:
        more = ()
    index = _index(root)
    return step_for([*candidates(failure, index, speculate=False), *more], index.root, settings)


def step_for(proposed: Iterable[Candidate], root: Path, settings: Settings) -> Step | None:
    """Describe the best of some candidates as a step of the fix plan."""
    found = sorted((c for c in proposed if not c.speculative), key=lambda c: c.expectation)
    for candidate in found:
        if not candidate.expectation and not obstacle(candidate, root, settings):
            guess = " (a guess)" if candidate.guess or candidate.tied else ""
            return Step(candidate.description + guess, candidate.risk, automatic=True)
    if not found:
        return None
    best = found[0]
    reason = None if best.expectation else obstacle(best, root, settings)
    return Step(by_hand(best, reason) if reason else best.description, best.risk)


def by_hand(candidate: Candidate, reason: str) -> str:
    """Tell a person to do what `fix` may not."""
    if candidate.package and candidate.package.command:
        return f"run `{command_line(candidate.package.command)}` ({reason})"
    return f"{candidate.description}, by hand: {reason}"


def fingerprint(failure: Failure, root: Path | Index) -> str:
    """Return a digest of a failure's error and code, which changes when either does.

    The code is the files in its frames and the project's files that those import, because
    the function behind a failed assertion has returned by the time that it fails.
    """
    context = FailureContext(failure, _index(root))
    files = {source.path: source for source, _ in context.places()}
    for source in list(files.values()):
        files.update((other.path, other) for other in context.index.nearby(source))
    for frame in failure.frames:
        if frame.path not in files and (other := context.index.load(frame.path)):
            files[frame.path] = other
    # Addresses, temporary folders and the like differ from run to run.
    message = re.sub(r"0x[0-9a-fA-F.]+|\S*[/\\]\S*|\d+", "", context.message.partition("\n")[0])
    return digest(
        context.error, message, *(f"{path}\0{files[path].text}" for path in sorted(files))
    )
