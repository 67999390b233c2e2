import io
import json

import pytest

from pytest_error_triage.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    (tmp_path / "triage.yaml").write_text(
        "rules:\n  - {id: shop-busy, category: transient, message: 'try later.*'}\n"
    )
    monkeypatch.chdir(tmp_path)

    def command(*arguments, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(arguments)
        return status, "".join(capsys.readouterr())

    return command


def test_classify_explains_its_verdict(command):
    assert command("classify", "PAYMENT_KEY is not set") == (
        0,
        "category  PERMANENT\n"
        "action    report_user\n"
        "rule      env-unset\n"
        'evidence  "PAYMENT_KEY is not set"\n'
        "cause     PAYMENT_KEY is not set\n"
        "next      Set PAYMENT_KEY in the environment.\n",
    )


@pytest.mark.parametrize("stdin", [b"HTTP 503", "HTTP 503".encode("utf-16"), b"\xff HTTP 503"])
def test_classify_reads_standard_input_and_prints_json(command, stdin):
    assert json.loads(command("classify", "--json", stdin=stdin)[1]) == {
        "category": "TRANSIENT",
        "action": "retry",
        "rule": "unavailable",
        "evidence": "HTTP 503",
    }


def test_classify_uses_the_projects_rules_and_masks_secrets(command, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t" * 30)
    _, printed = command("classify", "try later with " + "s3cr3t" * 30)
    assert "shop-busy" in printed
    assert "s3cr3t" not in printed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_classify_finds_the_error_in_a_long_log_and_shows_its_lines(command, monkeypatch, encoding):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t" * 5)
    noise = "copying a file\n" * 50_000
    log = f"{noise}fatal: the ledger is locked by {'s3cr3t' * 5}\n  in shop.db\n{noise}done\n"
    status, printed = command("classify", stdin=log.encode(encoding))
    assert (status, "s3cr3t" in printed) == (0, False)
    assert "    fatal: the ledger is locked by ***\n      in shop.db\n" in printed
    found = json.loads(command("classify", "--json", stdin=log.encode(encoding))[1])
    assert found["cause"] == "fatal: the ledger is locked by ***"


def test_classify_refuses_an_empty_text(command):
    status, printed = command("classify")
    assert (status, "nothing to classify" in printed) == (2, True)


def test_rules_lists_the_projects_own_first(command):
    lines = command("rules")[1].splitlines()
    assert lines[1].split() == ["shop-busy", "TRANSIENT", "yours", "message", "/try", "later.*/"]
    assert sum(line.startswith("env-unset ") for line in lines) == 1


def test_rules_shows_one_in_full(command):
    assert "  when   status 429\n" in command("rules", "rate-limit")[1]
    assert command("rules", "rate-limt") == (
        2,
        "error-triage: no rule 'rate-limt'; did you mean 'rate-limit'?\n",
    )
