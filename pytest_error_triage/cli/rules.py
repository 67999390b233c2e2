"""`error-triage rules`: the rules in force, the user's first."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.model import Rule
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.text.phrases import count, one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="show these rules in full")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    own = project.settings.rules
    groups: dict[tuple[str, str], list[Rule]] = {}
    for rule in Classifier(own).rules:
        groups.setdefault((rule.id, "yours" if rule in own else "built-in"), []).append(rule)
    known = [name for name, _ in groups]
    for name in args.ids:
        if name not in known:
            near = get_close_matches(name, known, 1)
            hint = f"did you mean {near[0]!r}?" if near else "`error-triage rules` lists them"
            raise Refusal(f"no rule {name!r}; {hint}")
    lines = _details(groups, args.ids) if args.ids else _table(groups)
    print(project.mask("\n".join(lines)))
    return 0


def _table(groups: dict[tuple[str, str], list[Rule]]) -> Iterator[str]:
    width = max(len(one_line(name, 40)) for name, _ in groups)
    yield f"{'rule':<{width}}  category    source    known by"
    # The user's rules keep their order, which decides between them.
    ordered = sorted(
        groups.items(), key=lambda g: -1 if g[0][1] == "yours" else g[1][0].category.rank
    )
    for (name, source), rules in ordered:
        signs = " and ".join(_conditions(rules[0])) if source == "yours" else _summary(rules)
        yield f"{one_line(name, 40):<{width}}  {rules[0].category:<10}  {source:<8}  {signs}"
    yield "\n`error-triage rules ID` shows a rule in full."


def _summary(rules: list[Rule]) -> str:
    sizes = {
        "type": sum(len(rule.exception) for rule in rules),
        "code": sum(len(rule.code) for rule in rules),
        "HTTP code": sum(len(rule.status) for rule in rules),
    }
    signs = [count(size, noun) for noun, size in sizes.items() if size]
    signs += ["words"] if any(rule.message for rule in rules) else []
    return ", ".join(signs) or _without_conditions(rules[0])


def _details(groups: dict[tuple[str, str], list[Rule]], ids: Iterable[str]) -> Iterator[str]:
    for wanted in ids:
        for (name, source), rules in groups.items():
            if name != wanted:
                continue
            first = rules[0]
            yield f"{one_line(name)}: {first.category} ({source})"
            for label, wordings in (("cause", first.cause), ("next", first.next_step)):
                if wordings:
                    yield f"  {label:<6} {one_line(wordings.partition(' | ')[0], 400)}"
            for rule in rules:
                yield f"  when   {' and '.join(_conditions(rule)) or _without_conditions(rule)}"


def _without_conditions(rule: Rule) -> str:
    return "no other rule matching" if rule is UNRECOGNISED else "the library's own retry signal"


def _conditions(rule: Rule) -> Iterator[str]:
    for name in ("exception", "status", "code", "path"):
        if values := getattr(rule, name):
            yield one_line(f"{name} {', '.join(map(str, values))}", 4000)
    if rule.message:
        yield one_line(f"message /{rule.message}/", 4000)
