"""Fixtures of every scope, and failures in set-up and teardown."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="function_fixtures_rebuilt",
        claim="Each attempt gets new function fixtures, torn down in order before the next.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture
                def shop():
                    note("shop up")
                    yield
                    note("shop down")

                @pytest.fixture
                def basket(shop):
                    note("basket up")
                    yield []
                    note("basket down")

                def test_buy(basket):
                    basket.append("pear")
                    reset("buy", times=2)
                    assert basket == ["pear"]
            """
        },
        exit_code=0,
        cases={"test_buy": "passed"},
        events=", ".join(["shop up, basket up, buy, basket down, shop down"] * 3),
    ),
    Scenario(
        name="wide_fixtures_kept",
        claim="Rerunning the last test of a class, module or run rebuilds no wider fixture.",
        files={
            "conftest.py": """
                import pytest
                from probe import note

                def tracked(scope):
                    @pytest.fixture(scope=scope, name=f"per_{scope}")
                    def fixture():
                        note(f"{scope} up")
                        yield
                        note(f"{scope} down")
                    return fixture

                a, b, c = tracked("session"), tracked("module"), tracked("class")
            """,
            "test_a.py": """
                from probe import reset

                class TestFirst:
                    def test_first(self, per_session, per_module, per_class):
                        reset("first")
            """,
            "test_b.py": """
                from probe import reset

                def test_last(per_session, per_module):
                    reset("last", times=2)
            """,
        },
        exit_code=0,
        cases={"test_first": "passed", "test_last": "passed"},
        events="""session up, module up, class up, first, first, class down, module down,
            module up, last, last, last, module down, session down""",
    ),
    Scenario(
        name="function_setup_reset",
        claim="A reset in set-up is retried, after what was already set up is torn down.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture
                def tunnel():
                    note("tunnel up")
                    yield
                    note("tunnel down")

                @pytest.fixture
                def client(tunnel):
                    reset("connect")
                    yield
                    note("disconnect")

                def test_query(client):
                    note("query")
            """
        },
        exit_code=0,
        cases={"test_query": "passed"},
        events="""tunnel up, connect, tunnel down,
            tunnel up, connect, query, disconnect, tunnel down""",
    ),
    Scenario(
        name="wide_setup_resets",
        claim="A fixture of any wider scope with a reset is set up again, then shared.",
        files={
            "shop/__init__.py": "",
            "shop/conftest.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="session")
                def cluster():
                    reset("cluster up")
                    yield
                    note("cluster down")

                @pytest.fixture(scope="package")
                def database(cluster):
                    reset("database up")
                    yield
                    note("database down")

                @pytest.fixture(scope="module")
                def table(database):
                    reset("table up")
                    yield
                    note("table down")
            """,
            "shop/test_it.py": """
                from probe import note

                def test_insert(table):
                    note("insert")

                def test_select(table):
                    note("select")
            """,
        },
        exit_code=0,
        cases={"test_insert": "passed", "test_select": "passed"},
        events="""cluster up, cluster up, database up, database up, table up, table up,
            insert, select, table down, database down, cluster down""",
    ),
    Scenario(
        name="package_setup_module_reset",
        claim="A reset in a package's setup_module is retried, not replayed from memory.",
        files={
            "shop/__init__.py": """
                from probe import reset, note

                def setup_module():
                    reset("package up")

                def teardown_module():
                    note("package down")
            """,
            "shop/test_it.py": """
                from probe import note

                def test_browse():
                    note("browse")
            """,
        },
        exit_code=0,
        cases={"test_browse": "passed"},
        events="package up, package up, browse, package down",
    ),
    Scenario(
        name="function_teardown_reset",
        claim="A reset in a function fixture's teardown is retried and leaves no error behind.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module")
                def broker():
                    note("broker up")
                    yield
                    note("broker down")

                @pytest.fixture
                def topic(broker):
                    yield
                    reset("drop topic")

                def test_publish(topic):
                    note("publish")
            """
        },
        exit_code=0,
        cases={"test_publish": "passed"},
        events="broker up, publish, drop topic, publish, drop topic, broker down",
    ),
    Scenario(
        name="wide_teardown_error_kept",
        claim="A module fixture's failed teardown is reported, and reruns no innocent test.",
        files={
            "test_a.py": """
                import pytest
                from probe import note, outage

                @pytest.fixture(scope="module")
                def bucket():
                    note("bucket up")
                    yield
                    outage("bucket down")

                def test_upload(bucket):
                    note("upload")
            """,
            "test_b.py": """
                from probe import note

                def test_later():
                    note("later")
            """,
        },
        exit_code=1,
        cases={"test_upload": "error", "test_later": "passed"},
        events="bucket up, upload, bucket down, later",
    ),
    Scenario(
        name="retries_run_out",
        claim="A lasting outage runs four times, stays red, and its module is torn down on time.",
        files={
            "test_a.py": """
                import pytest
                from probe import note, outage

                @pytest.fixture(scope="module")
                def mailbox():
                    note("mailbox up")
                    yield
                    note("mailbox down")

                def test_send(mailbox):
                    outage("send")
            """,
            "test_b.py": """
                from probe import note

                def test_later():
                    note("later")
            """,
        },
        exit_code=1,
        cases={"test_send": "failure", "test_later": "passed"},
        events="mailbox up, send, send, send, send, mailbox down, later",
    ),
    Scenario(
        name="fresh_instance",
        claim="Each attempt gets a new instance of the test class, which its fixtures share.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                class TestLedger:
                    @pytest.fixture(autouse=True)
                    def open_ledger(self):
                        self.entries = getattr(self, "entries", ()) + ("opened",)

                    def test_post(self):
                        self.entries += ("posted",)
                        reset("post")
                        assert self.entries == ("opened", "posted")
            """
        },
        exit_code=0,
        cases={"test_post": "passed"},
        events="post, post",
    ),
    Scenario(
        name="builtin_fixtures_fresh",
        claim="tmp_path, caplog, capsys and monkeypatch carry nothing into the next attempt.",
        files={
            "test_it.py": """
                import logging
                import os
                from probe import reset

                def test_export(tmp_path, caplog, capsys, monkeypatch):
                    assert list(tmp_path.iterdir()) == []
                    assert "EXPORT_MODE" not in os.environ
                    (tmp_path / "rows.csv").write_text("1")
                    monkeypatch.setenv("EXPORT_MODE", "full")
                    logging.getLogger("export").warning("started")
                    print("working")
                    reset("export")
                    assert caplog.messages == ["started"]
                    assert capsys.readouterr().out == "working\\n"
            """
        },
        exit_code=0,
        cases={"test_export": "passed"},
        events="export, export",
    ),
    Scenario(
        name="teardown_bug_behind_reset",
        claim="A failed assertion in teardown rules out a rerun, and wider fixtures still close.",
        files={
            "test_a.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module")
                def pool():
                    yield
                    note("pool down")

                @pytest.fixture
                def leak_check(pool):
                    yield
                    assert note("leak check") > 1, "a handle was left open"

                def test_read(leak_check):
                    reset("read")
            """,
            "test_b.py": """
                from probe import note

                def test_later():
                    note("later")
            """,
        },
        exit_code=1,
        cases={"test_read": "red", "test_later": "passed"},
        events="read, leak check, pool down, later",
    ),
]
