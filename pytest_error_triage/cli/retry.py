"""`error-triage retry`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pytest_error_triage.cli.project import ID_HELP, Project
from pytest_error_triage.experiment.child import Observation, observe
from pytest_error_triage.model import Card, Invocation
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.text.phrases import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help=ID_HELP)
    parser.add_argument("--all", action="store_true", help="retry every open card")


def run(args: argparse.Namespace) -> int:
    if bool(args.ids) == args.all:
        raise Refusal("name the cards to retry, or give --all, but not both")
    project = Project(args)
    cards = project.store.cards() if args.all else project.find(args.ids)
    if not cards:
        project.say("No open cards.")
    return 0 if not cards or retry(project, cards) else 1


def retry(project: Project, cards: Sequence[Card]) -> bool:
    """True if every card is resolved afterwards."""
    _ = project.settings  # bad settings stop the command before any card is touched
    batches: dict[tuple[Invocation, str], list[Card]] = {}
    for card in cards:
        alone = card.record.kind in ("command", "foreign") or _polluted(card)
        key = card.invocation._replace(seconds=0, selection=()), card.id if alone else ""
        batches.setdefault(key, []).append(card)
    with project.store.claim([card.id for card in cards], "retry"):
        for card in cards:
            if card.status == "skipped":
                project.store.change(
                    card.id, lambda c: c._replace(status="escalated" if c.escalation else "failed")
                )
        results = [_retry_batch(project, batch) for batch in batches.values()]
    return all(results)


def _polluted(card: Card) -> bool:
    return bool(card.diagnosis and card.diagnosis.polluters)


def _retry_batch(project: Project, cards: Sequence[Card]) -> bool:
    first = cards[0]
    if first.record.kind == "command":
        from pytest_error_triage.cli.run import retry_card

        return retry_card(project, first)
    if first.record.kind == "foreign":
        project.say(f"{first.nodeid} comes from another test runner; run it again there.")
        return False
    project.say(f"Retrying {first.nodeid if len(cards) == 1 else count(len(cards), 'card')} ...")
    if first.invocation.masked:
        project.say("An option that held a secret was not stored; PYTEST_ADDOPTS can supply it.")
    nodeids = [card.nodeid for card in cards]
    seen = observe(project.root, first.invocation, nodeids, reruns=True)
    if not seen.complete and len(cards) > 1:  # one of them takes the process down
        results = [_retry_batch(project, [card]) for card in cards]
        return all(results)
    ran = {*nodeids, *seen.order}
    report = build_report(
        (record for record in seen.records.values() if record.nodeid in ran),
        root=project.root,
        settings=project.settings,
        invocation=first.invocation,
        tests=len(seen.order),
        cards=project.store.earlier(record.id for record in seen.records.values()),
    )
    if ran & seen.outcomes.keys():
        passed = {nodeid for nodeid, outcome in seen.outcomes.items() if outcome == "passed"}
        orders = {"": seen.order}
        here = first.invocation._replace(rootdir=str(project.root))
        project.store.record(report, here, passed=passed, orders=orders, retry=True)
    if report.causes:
        print_report(report, project.console)
        project.say("")
    still_open = project.store.earlier(card.id for card in cards) or {}
    for card in cards:
        result = _result(project, still_open.get(card.id, card._replace(diagnosis=None)), seen)
        project.say(f"{card.id} {card.nodeid}: {result}")
    done = not still_open and all(seen.outcomes.get(card.nodeid) == "passed" for card in cards)
    return done and not report.causes


def _result(project: Project, card: Card, seen: Observation) -> str:
    outcome = seen.outcomes.get(card.nodeid)
    if outcome == "passed" and card.diagnosis and card.diagnosis.polluters:
        return (
            "passed, but it ran alone. The card stays open until the test passes after"
            f" {card.diagnosis.polluters[0]}: `{card.diagnosis.command} --triage`."
        )
    if outcome == "passed" and card.record.kind == "collection":
        return "can be imported now; the card is resolved."
    if outcome == "passed":
        how = "alone" if len(seen.order) == 1 else "apart from its suite"
        return f"passed (it ran {how}); the card is resolved."
    if outcome == "failed":
        return f"failed again: {seen.records[card.nodeid].verdict.cause}"
    if outcome == "skipped":
        return "was skipped or xfailed, which proves nothing; the card stays open."
    if reason := seen.why_absent(card.nodeid):
        return f"could not run, and the card stays open: {project.mask(reason)}"
    return f"no longer exists. `error-triage delete {card.id}` removes its card."
