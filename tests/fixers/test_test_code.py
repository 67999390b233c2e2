"""Mistakes in the tests themselves: fixtures, patches and time limits."""

import pytest

APP = (
    "--- clock.py\ndef now(): ...\n"
    "--- app.py\nimport clock\nfrom time import sleep\ndef send(): clock.now()\n"
    "class Client:\n    def fetch(self): ...\n"
    "--- test_a.py\nimport app, pytest\nfrom unittest.mock import patch\n"
)
USER = "--- test_a.py\nimport pytest\n@pytest.fixture\ndef account(): ...\n"
SLOW = "--- test_a.py\nimport asyncio\ndef test_a():\n    asyncio.run(main())\n"
NOTE = "«|  # raised by error-triage from 0.01»"


@pytest.mark.parametrize(
    "text",
    [
        USER + "def test_a(«acount|account»):\n    assert account is None\n",
        USER + "@pytest.mark.usefixtures('«acount|account»')\ndef test_a(): ...\n",
        USER + "def test_a(«tmp_pth|tmp_path»):\n    assert «tmp_pth|tmp_path»\n",
        "--- conftest.py\nimport pytest\n@pytest.fixture(name='engine')\ndef e(): ...\n"
        "@pytest.fixture\ndef db(«engnie|engine»): ...\n--- test_a.py\ndef test_a(db): ...\n",
        USER + "@pytest.mark.parametrize('«amuont|amount»', [1])\ndef test_a(amount): ...\n",
        APP + "@patch('app.«sned|send»')\ndef test_a(m): ...\n",
        APP + "@patch('«ap|app».send')\ndef test_a(m): ...\n",
        APP + "def test_a():\n    with patch('app.«time.|»sleep'): ...\n",
        APP + "def test_a():\n    with patch('app.Client.«fecth|fetch»'): ...\n",
        APP + "def test_a():\n    with patch.object(app.Client, '«fecth|fetch»'): ...\n",
        APP
        + "def test_a():\n    c = app.Client()\n    with patch.object(c, '«fecth|fetch»'): ...\n",
        APP + "def test_a(monkeypatch):\n    monkeypatch.setattr(app«|.clock», 'now', int)\n",
        APP + "def test_a(monkeypatch):\n    monkeypatch.setattr('app.«sendd|send»', int)\n",
        SLOW
        + f"async def main():\n    await asyncio.wait_for(asyncio.sleep(1), «0.01|0.1»){NOTE}\n",
        SLOW + f"LIMIT = «0.01|0.1»{NOTE}\nasync def main():\n"
        "    await asyncio.wait_for(\n        asyncio.sleep(1), timeout=LIMIT\n    )\n",
        pytest.param(
            SLOW + f"async def main():\n    async with asyncio.timeout(«0.01|0.1»):{NOTE}\n"
            "        await asyncio.sleep(1)\n",
            marks=pytest.mark.skipif("sys.version_info < (3, 11)", reason="new in 3.11"),
        ),
    ],
)
def test_a_mistake_in_a_test_is_mended(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        SLOW + "async def main():\n"
        "    await asyncio.wait_for(asyncio.sleep(1), 0.01)  # raised by error-triage from 0.001\n",
        SLOW + "from lib import main\n--- lib.py\nimport asyncio\nasync def main():\n"
        "    await asyncio.wait_for(asyncio.sleep(1), 0.01)\n",
    ],
    ids=["raised before", "the product's own"],
)
def test_other_time_limits_are_left_alone(project, text):
    assert project(text).candidates == []


def test_a_limit_that_an_assertion_reads_too_is_raised_at_the_call_alone(project):
    found = project(
        "--- test_a.py\nimport asyncio\nLIMIT = 0.001\ndef test_a():\n    asyncio.run(\n"
        "        asyncio.wait_for(asyncio.sleep(1), «LIMIT|0.01»)"
        "«|  # raised by error-triage from LIMIT»\n    )\n    assert LIMIT\n"
    )
    assert found.proposed == found.intended


def test_a_mock_that_is_to_stay_idle_is_not_moved_on_a_guess(project):
    found = project(
        "--- mail.py\ndef send(): ...\n--- orders.py\nx = 1\n--- test_a.py\n"
        "from unittest.mock import patch\ndef test_a():\n    with patch('orders.send') as send:\n"
        "        send.assert_not_called()\n"
    )
    assert found.candidates == []
