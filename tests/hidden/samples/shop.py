"""The code under test. A comment marks each line that a report should point at."""

import logging
import sys
from pathlib import Path

import click
import flask

log = logging.getLogger("shop")
app = flask.Flask("shop")


def count(event):
    """Tell how often this has happened, in any process."""
    with Path("events").open("a+") as events:
        events.write(f"{event}\n")
        events.seek(0)
        return events.read().splitlines().count(event)


def fetch(event):
    if count(event) == 1:
        raise ConnectionResetError(104, "Connection reset by peer")  # outage
    return 3


def price(item="tea"):
    return {}[item]  # bug


def send_metrics(event):
    try:
        fetch(event)
    except OSError:
        log.exception("metrics were not sent")


def emit(slot):
    try:
        slot()
    except Exception:
        sys.excepthook(*sys.exc_info())


class Form:
    saved = False

    def save(self):
        self.saved = price()


class Worker:
    def __init__(self, answers):
        self.answers = answers

    def work(self):
        try:
            self.answers.put(price())
        except Exception:
            log.exception("a job failed")

    async def serve(self):
        await self.answers.put(price())


@app.get("/bug")
def bug():
    return {"price": price()}


@app.get("/remote/<event>")
def remote(event):
    return {"price": fetch(event)}


@app.get("/handled/<event>")
def handled(event):
    try:
        return {"price": fetch(event)}
    except OSError as error:
        log.error("no price: %s", error)
        return "", 503


@app.get("/silent/<event>")
def silent(event):
    send_metrics(f"{event} metrics")
    return "", 500 if count(event) == 1 else 200


@click.command()
@click.argument("event")
def cli(event):
    try:
        price() if event == "bug" else fetch(event)
    except OSError as error:
        raise click.ClickException("no price") from error


if __name__ == "__main__":
    price() if sys.argv[1] == "bug" else fetch(sys.argv[1])
