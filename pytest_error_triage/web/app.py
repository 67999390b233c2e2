"""The routes of the live page, and the checks that every request has to pass."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Sequence

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from pytest_error_triage.cards import actions
from pytest_error_triage.cards.project import Project
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report import html
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.web.board import BoardCache, evidence
from pytest_error_triage.web.jobs import BUSY, Jobs

LOOPBACK = "127.0.0.1"


def create_app(project: Project, jobs: Jobs, port: int, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    boards, assets = BoardCache(project), html.assets("page", "live")
    boards.current()  # so that the first request is quick, and an unreadable store ends the command
    hosts = {f"{name}:{port}" for name in (LOOPBACK, "localhost")}

    @app.before_request
    def check_request() -> None:
        # A site that has pointed its own name at loopback still sends that name as the Host.
        host = request.headers.get("Host")
        if host not in hosts:
            abort(403, "This server answers only at its loopback address.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This server answers only its own page.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the address that `error-triage serve` printed, with its token.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        policy = f"{assets.policy}; connect-src 'self'; frame-ancestors 'none'"
        response.headers["Content-Security-Policy"] = policy
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(StoreError)
    def store_failed(error: StoreError) -> Response:
        return Response(f"The cards cannot be read: {error}", 500, mimetype="text/plain")

    @app.get("/")
    def page() -> str:
        name = project.root.name
        return html.fill("live.html", assets=assets, board=boards.current(), project=name)

    @app.get("/cards/<card_id>")
    def card(card_id: str) -> str:
        found = project.store.in_each_environment([card_id])
        if not found:
            abort(404, "This card no longer exists.")
        wanted, everywhere = request.args.get("environment"), found[0]
        there = (card for card in everywhere if card.record.environment == wanted)
        return evidence(next(there, everywhere[0]))

    @app.get("/state")
    def state(refusal: str = "") -> Response:
        # The board is read last, so that it has the result of whatever has ended.
        running, claims = jobs.describe(), project.store.activities()
        board = boards.current()
        answer = {
            "jobs": running,
            "claims": {card_id: BUSY[activity] for card_id, activity in claims.items()},
            "board": None if board.revision == request.args.get("seen") else board._asdict(),
            "refusal": refusal,
        }
        return Response(json.dumps(answer), 409 if refusal else 200, mimetype="application/json")

    @app.post("/<any(retry, diagnose, why, skip, delete, restore, stop):action>")
    def act(action: str) -> Response:
        body = request.get_json()
        ids = body.get("cards") if isinstance(body, dict) else None
        if not ids or not isinstance(ids, list) or not all(map(_is_id, ids)):
            abort(400, 'Expected {"cards": [ID, ...]}.')
        try:
            _act(project, jobs, action, list(dict.fromkeys(ids)))
        except (Refusal, StoreError) as refusal:
            return state(str(refusal))
        return state()

    return app


def _is_id(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"[0-9a-f]+", name))


def _act(project: Project, jobs: Jobs, action: str, ids: Sequence[str]) -> None:
    if action == "stop":
        jobs.stop(ids)
    elif action == "restore":
        project.store.restore(ids)
    else:
        cards = _idle_cards(project, jobs, ids)
        # A flaky test's card is resolved whenever its last run has passed.
        if action != "diagnose" and any(card.status == "resolved" for card in cards):
            raise Refusal("the card is already resolved")
        if action == "delete":
            actions.delete(project, cards)
        elif action == "skip":
            actions.skip(project, cards)
        else:
            jobs.start(action, [card.id for card in cards])


def _idle_cards(project: Project, jobs: Jobs, ids: Sequence[str]) -> list[Card]:
    """Find the cards, and refuse if one is gone, or a command is working on it."""
    jobs.refuse_busy(ids)
    cards = project.store.cards(ids)
    if len(cards) < len(ids):
        raise Refusal("the card no longer exists")
    claims = project.store.activities()
    for card in cards:
        if card.id in claims:
            raise Refusal(f"the card is already {BUSY[claims[card.id]]}; wait until that has ended")
    return cards
