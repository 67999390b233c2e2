"""A red run names the change that broke each test."""

import json
import os
import sys

import pytest

needs_tracing = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")

SHOP = {
    "prices.py": """
        import json, pathlib

        RATE = 10
        FACTOR = 100 - RATE
        SIZES = {
            "s": 1,
            "m": 2,
        }

        def cents(value):
            return int(value)

        def bulk(quantity, price):
            if quantity >= 10:
                return cents(quantity * price / 2)
            return cents(quantity * price)

        def sale(price):
            return cents(price * FACTOR / 100)

        def size(name):
            return SIZES.get(name)

        def label(name):
            name = name.strip()
            return name.title()

        def pad(text, width=4):
            return text.rjust(width)

        def vat():
            return json.loads(pathlib.Path("vat.json").read_text())["rate"]

        def refund(amount):
            return -amount
    """,
    "vat.json": '{"rate": 20}\n',
    "mail.py": "def subject():\n    return 'Your order'\n",
    "conftest.py": """
        import pytest

        @pytest.fixture(scope="session")
        def basket():
            return ["tea", "mug"]
    """,
    "test_mail.py": "import mail\n\ndef test_subject():\n    assert mail.subject()\n",
    "test_prices.py": """
        import prices, pytest

        @pytest.mark.parametrize("price", [10, 20])
        def test_bulk(price): assert prices.bulk(10, price) == 5 * price
        def test_bulk_index(): assert [0, 1][prices.bulk(10, 1) // 5]
        @pytest.mark.parametrize("value", range(20))
        def test_few(value): assert prices.cents(value) == value
        def test_sale(): assert prices.sale(100) == 90
        def test_size(): assert prices.size("m") == 2
        def test_label(): assert prices.label(" tea") == "Tea"
        def test_pad(): assert prices.pad("a") == "   a"
        def test_vat(): assert prices.vat() == 20
        def test_refund(): assert prices.refund(1) == -1
        def test_basket(basket): assert len(basket) == 2
        def test_basket_again(basket): assert "mug" in basket
    """,
}
BULK = dict.fromkeys(["test_bulk[10]", "test_bulk[20]", "test_bulk_index"], "prices.py:14")


@pytest.fixture
def shop(project):
    project.write(SHOP)
    project.first = project.commit()
    return project


def break_bulk(shop):
    shop.edit("prices.py", ">= 10", "> 10")
    shop.edit("prices.py", "int(value)", "int(float(value))")  # harmless, and run by more tests


@pytest.mark.parametrize("options", [(), ("-pxdist", "-n2"), ("-ppytest_cov", "--cov=.")], ids=str)
def test_each_kind_of_change_is_named_for_its_own_tests(shop, options):
    break_bulk(shop)
    shop.edit("prices.py", "RATE = 10", "RATE = 15")
    shop.edit("prices.py", '    "m": 2,\n', '    # "m": 2,\n')
    shop.edit("prices.py", "width=4", "width=5")
    shop.edit("vat.json", "20", "21")
    shop.edit("conftest.py", '"tea", "mug"', '"tea"')
    shop.edit("prices.py", "    name = name.strip()\n", "")
    shop.edit("prices.py", "def refund(amount):\n    return -amount\n", "")
    shop.write({"refunds.py": "def refund(amount):\n    return -amount\n"})
    shop.write({"test_new.py": "def test_new():\n    assert 1 == 2\n"})
    (shop.root / "mail.py").rename(shop.root / "email_text.py")
    assert shop.run(*options) == 1
    assert shop.suspects() == BULK | {
        "test_sale": "prices.py:3",
        "test_size": "prices.py:7",
        "test_label": "prices.py:25",
        "test_pad": "prices.py:27",
        "test_vat": "vat.json:1",
        "test_refund": "prices.py:33",
        "test_basket": "conftest.py:5",
        "test_basket_again": "conftest.py:5",
        "test_new": "test_new.py:2",
        "test_mail.py": "email_text.py:1",
    }
    assert len(shop.report["causes"]) == 10


@needs_tracing
def test_one_change_is_one_row_with_its_diff_its_owner_and_its_annotation(shop, monkeypatch):
    shop.write({"CODEOWNERS": "* @all\nprices.py @pricing\n"})
    commit = shop.commit()
    shop.run()
    break_bulk(shop)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    shop.run()
    assert f"3 failing from 1 cause; 3 new since {commit[:7]}" in shop.printed
    assert "prices.py:14  likely this change; all 3 ran it (new)" in shop.printed
    assert "      - if quantity >= 10:\n      + if quantity > 10:\n" in shop.printed
    assert "    Owners: @pricing\n    error-triage why\n" in shop.printed
    assert "::error file=prices.py,line=14," in shop.printed


def test_the_baseline_is_the_last_pass_with_its_uncommitted_edits(shop):
    shop.edit("prices.py", "    if quantity >= 10:", "    if 10 <= quantity:")
    shop.run()
    shop.edit("prices.py", "10 <= quantity", "10 < quantity")
    shop.commit()
    shop.run()
    first = shop.report["causes"][0]
    shop.edit("prices.py", "-amount", "amount")
    shop.edit("prices.py", "import json", "# Prices are in cents.\nimport json")
    shop.commit()
    shop.run()
    new, old = shop.report["causes"]
    assert (new["new"], new["where"], old["new"], old["id"]) == (1, "prices.py:36", 0, first["id"])
    assert old["suspects"][0]["diff"] == ["- if 10 <= quantity:", "+ if 10 < quantity:"]


def test_a_pull_request_is_compared_with_its_merge_base(shop, monkeypatch):
    shop.git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    shop.edit("prices.py", ">= 10", "> 10")
    shop.commit()
    monkeypatch.setenv("GITHUB_BASE_REF", "trunk")
    shop.run("--triage-state=off")
    assert (shop.suspects(), shop.report["baseline"]) == (BULK, shop.first)


def test_a_base_that_cannot_be_had_costs_one_line(shop):
    assert shop.run("--triage-base=nope") == 0
    assert "git knows no nope" in shop.printed
    shop.edit("prices.py", ">= 10", "> 10")
    (shop.root / ".git" / "shallow").write_text(shop.first + "\n")
    assert shop.run("--triage-base=nope") == 1
    [note] = shop.report["notes"]
    assert "git fetch --unshallow" in note
    assert shop.suspects() == BULK


def test_without_git_the_report_says_what_it_needs(project, monkeypatch):
    project.write({"test_it.py": "def test_it():\n    assert 1 == 2\n"})
    monkeypatch.setenv("PATH", "")
    assert project.run() == 1
    [note] = project.report["notes"]
    assert "needs git" in note


def test_no_change_is_blamed_for_what_it_did_not_break(project):
    test = """
        import os, socket, client

        def test_old(): assert client.name() == "other"
        def test_coin(): assert not os.environ.get("TAILS")
        def test_service():
            with socket.socket() as reserved:
                reserved.bind(("127.0.0.1", 0))
                client.fetch(reserved.getsockname()) if os.environ.get("TAILS") else None
    """
    client = """
        import socket

        def name():
            return "shop"

        def fetch(address):
            tries = 0
            socket.create_connection(address)
    """
    project.write({"test_it.py": test, "client.py": client})
    project.commit()
    project.run()
    project.edit("client.py", 'return "shop"', 'return str("shop")')
    project.edit("client.py", "tries = 0", "attempts = 0")
    project.write({"README.md": "A shop.\n"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAILS", "1")
        project.run()
    assert project.suspects() == {"test_old": None, "test_coin": None, "test_service": None}


def test_an_error_that_looks_transient_gets_the_line_that_caused_it(project):
    conftest = """
        import socket, pytest

        @pytest.fixture
        def ports():
            with socket.create_server(("127.0.0.1", 0)) as up, socket.socket() as down:
                down.bind(("127.0.0.1", 0))
                yield up.getsockname()[1], down.getsockname()[1]
    """
    project.write(
        {
            "conftest.py": conftest,
            "client.py": "def address(ports):\n    port = ports[0]\n    return '127.0.0.1', port\n",
            "test_it.py": """
                import socket, client
                def test_it(ports): socket.create_connection(client.address(ports)).close()
            """,
        }
    )
    project.commit()
    project.edit("client.py", "ports[0]", "ports[1]")
    project.run()
    [cause] = project.report["causes"]
    assert (cause["category"], project.suspects()) == ("TRANSIENT", {"test_it": "client.py:2"})


@pytest.mark.parametrize("known_from", ["the last pass", "a lock file"])
def test_the_upgrade_that_the_failing_tests_go_through_is_named(project, monkeypatch, known_from):
    def install(version, body):
        site = f"site{version}"
        for name, code in {"money": body, "colour": "def red(): return 'red'"}.items():
            project.write(
                {
                    f"{site}/{name}.py": code,
                    f"{site}/{name}-{version}.dist-info/METADATA": f"Name: {name}",
                    f"{site}/{name}-{version}.dist-info/RECORD": f"{name}.py,,",
                    "requirements.txt": f"money=={version}\ncolour=={version}\n",
                }
            )
        moved = (project.root / site).rename(project.root.with_name(project.root.name + site))
        monkeypatch.setenv("PYTHONPATH", os.fspath(moved))

    test = """
        import colour, money

        def test_round(): assert money.rounded(2.5) == 3
        def test_half(): assert money.rounded(0.5) == 1
        def test_red(): assert colour.red()
    """
    project.write({"test_it.py": test})
    install("1.0", "def rounded(x): return int(x + 0.5)")
    project.commit()
    if known_from == "the last pass":
        project.run()
    install("2.0", "def rounded(x): return round(x)")
    if known_from == "the last pass":
        project.git("restore", "requirements.txt")
    project.run()
    assert project.suspects() == dict.fromkeys(["test_round", "test_half"], "money 1.0 2.0")
    step = project.report["causes"][0]["fix_plan"]["text"]
    assert "adapt the project to money 2.0, or pin money==1.0" in step
    assert "this package" in project.command("retry", "--all").stdout.str()
    install("1.5", "def rounded(x): return round(x)")
    retried = project.command("retry", "--all").stdout.str()
    assert ("failed again" in retried, "this package" in retried) == (True, False)


def test_a_secret_in_a_changed_line_stays_masked(shop, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-83hd72hd9aj")
    shop.edit("prices.py", "return -amount", "return 'tok-83hd72hd9aj' and 0")
    shop.run()
    assert shop.suspects() == {"test_refund": "prices.py:35"}
    assert "83hd72" not in str(shop.report)


def test_a_cached_function_and_a_lost_special_method_are_named(project):
    source = """
        import functools

        @functools.cache
        def rate():
            return 10

        def fee(amount):
            return amount * rate()

        class Money:
            def __init__(self, cents):
                self.cents = cents

            def __eq__(self, other):
                return self.cents == other.cents
    """
    test = """
        import pytest
        from money import Money, fee

        @pytest.mark.parametrize("amount", range(4))
        def test_fee(amount): assert fee(amount) == amount * 10
        def test_equal(): assert Money(1) == Money(1)
    """
    project.write({"money.py": source, "test_it.py": test})
    project.commit()
    project.edit("money.py", "return 10", "return 11")
    project.edit("money.py", "    def __eq__(self, other):\n", "")
    project.edit("money.py", "        return self.cents == other.cents\n", "")
    project.run()
    fees = {f"test_fee[{amount}]": "money.py:5" for amount in (1, 2, 3)}
    assert project.suspects() == fees | {"test_equal": "money.py:14"}


@needs_tracing
def test_a_test_tied_to_a_change_by_a_guess_is_not_hidden_among_those_that_ran_it(
    project, monkeypatch
):
    source = """
        def rate():
            return 10

        def fee(member):
            return 0 if member else rate()

        def total(member):
            return 5 + fee(member)

        def bill(member):
            return total(member)
    """
    test = """
        import os
        from money import bill, rate

        def test_rate(): assert rate() == 10
        def test_guest(): assert bill(False) == 15
        def test_member(): assert bill(True) == int(os.environ["PRICE"])
    """
    project.write({"money.py": source, "test_it.py": test})
    project.commit()
    project.edit("money.py", "return 10", "return 11")
    monkeypatch.setenv("PRICE", "6")
    project.run()
    assert [cause["summary"] for cause in project.report["causes"]] == [
        "likely this change; both ran it",
        "possibly this change; the test refers to it",
    ]


def test_a_flaky_test_does_not_make_a_new_cause_look_old(project, monkeypatch):
    test = """
        import os
        from money import rate

        def test_sound(): assert rate() == 10
        def test_moody():
            if rate() != 10 or os.environ["MOOD"]: raise ValueError("wrong")
    """
    project.write({"money.py": "def rate():\n    return 10\n", "test_it.py": test})
    project.commit()
    for mood in ("", "bad"):
        monkeypatch.setenv("MOOD", mood)
        project.run()
    project.edit("money.py", "10", "11")
    project.run()
    assert "(1 flaky; new)" in " ".join(project.printed.split())


def install(folder, monkeypatch, version, source, commit=""):
    """Make this the only copy of a package named slugs."""
    info = folder / (version + commit) / f"slugs-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: slugs")
    (info / "RECORD").write_text("slugs.py,,")
    (info.parent / "slugs.py").write_text(source)
    if commit:
        origin = {"url": "https://example.com/slugs", "vcs_info": {"commit_id": commit}}
        (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setenv("PYTHONPATH", os.fspath(info.parent))


@needs_tracing
@pytest.mark.parametrize("import_works", [True, False])
def test_a_line_is_not_likely_beside_an_optional_import_that_an_upgrade_broke(
    project, monkeypatch, tmp_path, import_works
):
    app = """
        try:
            from slugs import slug
        except ImportError:
            slug = str

        def link(name):
            base = "/p/"
            return base + name if slug is not str else ""
    """
    test = "import app\ndef test_link(): assert app.link('a') == '/p/a'\n"
    project.write({"app.py": app, "test_it.py": test})
    project.commit()
    install(tmp_path, monkeypatch, "1.0", "slug = len")
    assert project.run() == 0
    install(tmp_path, monkeypatch, "2.0", "slug = len" if import_works else "slugify = len")
    project.edit("app.py", '"/p/"', '"/q/"' if import_works else '"/" + "p/"')
    project.run()
    summary = project.report["causes"][0]["summary"]
    assert summary.startswith("likely") == import_works
    assert ("optional import of slugs" in summary) != import_works


@needs_tracing
@pytest.mark.parametrize("known_by", ["the last run", "the lock file"])
def test_another_commit_of_a_package_is_an_upgrade(project, monkeypatch, tmp_path, known_by):
    old, new = "1a" * 20, "2b" * 20
    test = "import slugs\ndef test_slug(): assert slugs.slug('A') == 'a'\n"
    pin = f"slugs @ git+https://example.com/slugs@{old}\n"
    project.write({"test_it.py": test, "requirements.txt": pin})
    project.commit()
    if known_by == "the last run":
        install(tmp_path, monkeypatch, "1.0", "def slug(text): return text.lower()", old)
        assert project.run() == 0
    else:
        project.edit("requirements.txt", old, new)
    install(tmp_path, monkeypatch, "1.0", "def slug(text): return text", new)
    project.run()
    was = old[:7] if known_by == "the last run" else "earlier"
    assert project.suspects() == {"test_slug": f"slugs 1.0+commit.{was} 1.0+commit.{new[:7]}"}


def test_a_failure_is_not_called_new_since_a_base_that_was_never_tested(project):
    project.write({"test_it.py": "def test_it(): assert True\n"})
    project.commit()
    project.run()
    project.edit("test_it.py", "True", "False")
    project.commit()
    project.git("checkout", "-q", "-b", "topic")
    project.write({"notes.md": "Unrelated.\n"})
    project.run("--triage-base=main")
    assert "1 failing from 1 cause; 1 new\n" in project.printed


@needs_tracing
def test_a_failing_test_keeps_its_suspect_when_it_is_renamed(shop):
    shop.run()
    shop.edit("prices.py", "return -amount", "return amount")
    shop.run()
    shop.edit("test_prices.py", "def test_refund(", "def test_money_back(")
    shop.run()
    assert shop.suspects() == {"test_money_back": "prices.py:35"}


@needs_tracing
def test_a_long_hunk_shows_the_lines_that_only_failing_tests_ran(project):
    project.write({"test_fees.py": ""})
    project.commit()
    steps = "".join(f"    fee += {n}\n" for n in range(10))
    abroad = "    if abroad:\n        fee {}\n"
    body = f"{abroad.format('+= 5')}{steps}{abroad.format('*= -2')}    return fee\n"
    tests = """
        import fees
        def test_home(): assert fees.total(0, False) == 45
        def test_abroad(): assert fees.total(0, True) == 100
    """
    project.write({"fees.py": f"def total(fee, abroad):\n{body}", "test_fees.py": tests})
    project.run()
    [cause] = project.report["causes"]
    shown = [" ".join(line.split()) for line in cause["suspects"][0]["diff"]]
    assert shown.index("+ fee += 5") < shown.index("+ ...") < shown.index("+ fee *= -2")
