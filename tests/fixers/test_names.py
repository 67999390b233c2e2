"""Missing imports, wrong modules, removed names and misspellings."""

import sys

import pytest

SHOP = "--- shop/__init__.py\n--- shop/money.py\nclass Money: ...\ndef to_cents(x): ...\n"
ALIASES_GONE = pytest.mark.skipif(sys.version_info < (3, 12), reason="removed in 3.12")


@pytest.mark.parametrize(
    "text",
    [
        "«|import json\n\n»json.dumps(1)\n",
        '#!/usr/bin/env python\n"""Doc."""\n«|\nfrom decimal import Decimal\n»Decimal(1)\n',
        "«|from datetime import datetime\n\n»datetime.now()\n",
        "«|import datetime\n\n»datetime.date(2020, 1, 1)\n",
        "«|from time import sleep\n\n»sleep(0)\n",
        "from dataclasses import dataclass«|, field»\n@dataclass\nclass A:\n    x: int = field()\n",
        "«|from dataclasses import dataclass\n\n\n»@dataclass\nclass A: ...\n",
        "«|from collections import Counter\n\n»Counter('ab')\n",
        "«|import urllib.parse\n\n»urllib.parse.quote('a')\n",
        "«|from math import pi\n\n»area = pi * 2\n",
        "import abc\n«|import os\n»import sys\nos.path.join('a')\n",
        "«|import pytest\n\n»pytest.approx(1)\n",
        "«|import statistics as st\n\n»st.mean([1])\n--- other.py\nimport statistics as st\n",
        "«|from shop import money\n\n»money.to_cents(1)\n" + SHOP,
        "import shop.cart\n--- src/shop/__init__.py\n--- src/shop/tax.py\nRATE = 2\n"
        "--- src/shop/cart.py\n«|from shop.tax import RATE\n\n»x = RATE\n",
        "import shop.cart\n" + SHOP + "--- shop/cart.py\n"
        "from .money import Money«|, to_cents»\nto_cents(1)\n",
        "import b\nb.f()\n--- a.py\nimport b\nLIMIT = 1\n"
        "--- b.py\ndef f():\n«|    from a import LIMIT\n»    return LIMIT\n",
        "import xml.dom\n«|import xml.dom.pulldom\n»xml.dom.pulldom.parse\n",
    ],
)
def test_a_missing_import_is_added(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "from «shop.mony|shop.money» import Money\n" + SHOP,
        "from «shop.currency|shop.money» import Money, to_cents\n" + SHOP,
        "from «money|shop.money» import Money\n" + SHOP,
        "import «shop.cash|shop.money»\n«shop.cash|shop.money».Money()\n" + SHOP,
        "import «shop.cash|shop.money» as m\nm.Money()\n" + SHOP,
        "from shop import «cash|money»\n«cash|money».Money()\n" + SHOP,
        "import «helpers|text»\n«helpers|text».slug('a')\n--- text.py\ndef slug(x): ...\n",
        "import «jsno|json»\njson.dumps(1)\n",
        "from «colections|collections» import deque\n",
        "from «functools|itertools» import chain\n",
        "import shop.web.view\n" + SHOP + "--- shop/web/__init__.py\n"
        "--- shop/web/view.py\nfrom «.money|..money» import Money\n",
        "from shop.money import Money«, rate|\nfrom shop.tax import rate»\n"
        + SHOP
        + "--- shop/tax.py\ndef rate(): ...\n",
        "from shop.money import (\n    «Mony|Money»,\n)\nx = «Mony|Money»()\n" + SHOP,
    ],
)
def test_an_import_follows_what_moved_or_was_renamed(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "from «collections|collections.abc» import Mapping, Iterable\n",
        "from collections import «Mapping, |»OrderedDict\n«|from collections.abc import Mapping\n»",
        "import time\ntime.«clock|perf_counter»()\n",
        "from «fractions|math» import gcd\n",
        "import «fractions|math»\n«fractions|math».gcd(4, 2)\n",
        "import base64\nbase64.«encodestring|encodebytes»(b'a')\n",
        "import «ConfigParser|configparser»\n«ConfigParser|configparser».ConfigParser()\n",
        "from «urlparse|urllib.parse» import urljoin\n",
        "for i in «xrange|range»(2): pass\n",
        "{}.«iteritems|items»()\n",
        pytest.param(
            "import unittest\nclass T(unittest.TestCase):\n    def run(self):\n"
            "        self.«assertEquals|assertEqual»(1, 1)\n"
            "        self.«assertRegexpMatches|assertRegex»('a', 'a')\nT().run()\n",
            marks=ALIASES_GONE,
        ),
    ],
)
def test_a_removed_standard_name_gets_its_successor(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "def f(é, total):\n    return é + «totl|total»\nf(1, 2)\n",
        "def f():\n    total = 0\n    «totla|total» += 1\nf()\n",
        "def f(name):\n    return f'hi {«nmae|name»}'\nf(1)\n",
        "x = «true|True»\n",
        "x = «lne|len»('a')\n",
        "class A:\n    rate = 1\n    def f(self):\n        return «rate|self.rate»\nA().f()\n",
        "[].«apend|append»(1)\n",
        "'a'.«startsWith|startswith»('a')\n",
        "import os.path\nos.path.«jion|join»('a')\n",
        "import datetime\ndatetime.date.today().«isofromat|isoformat»()\n",
        "import pathlib\npathlib.Path().«exits|exists»()\n",
        "import enum\nclass C(enum.Enum):\n    GREEN = 1\nC.«GREN|GREEN»\n",
        "class A:\n    def close(self): ...\nclass B(A): ...\nB().«clsoe|close»()\n",
        "import collections\nP = collections.namedtuple('P', 'width y')\nP(1, 2).«widht|width»\n",
        "class A:\n    def __init__(self):\n        self.«itmes|items» = []\n"
        "    def f(self):\n        return self.items\n    def g(self):\n        self.items.pop()\n"
        "A().f()\n",
        "sorted([1], «revers|reverse»=True)\n",
        "import json\njson.dumps(\n    1,\n    «indnet|indent»=2,\n)\n",
        "import datetime\ndatetime.timedelta(«day|days»=1)\n",
        "'a'.split(«maxsplt|maxsplit»=1)\n",
        "import dataclasses\n@dataclasses.dataclass\n"
        "class P:\n    colour: int\nP(«color|colour»=1)\n",
        "def wrap(f):\n    return lambda **k: f(**k)\nclass A:\n    @staticmethod\n    @wrap\n"
        "    def f(limit): ...\nA.f(«limt|limit»=1)\n",
        "class A:\n    def «__int__|__init__»(self, x): ...\nA(1)\n",
        "from rich.text import Text\nText('a', «stlye|style»='bold')\n",
        "import rich.text\nrich.text.Text('a').truncate(1, «overflwo|overflow»='crop')\n",
        "from rich.markup import render\nrender('a', «emjoi|emoji»=False)\n",
        "from rich.text import Text\nText('a').«trunacte|truncate»(1)\n",
    ],
)
def test_a_misspelling_is_corrected(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n    return count + 1\nf()\n",
        "def lock_door(): ...\nunlock_door()\n",
        "value1 = 1\nvalue2\n",
        "class A:\n    def start(self):\n        self.timer = 1\n    times = 0\nA().timer\n",
        "x = None\nx.uper()\n",
        "def delete_all_users(): ...\ndelete_users()\n",
        "class Role:\n    SUPER_ADMIN = 1\nRole.ADMIN\n",
        "class A:\n    def refunds(self): ...\nassert A().refund\n",
    ],
)
def test_nothing_is_proposed_without_evidence(project, text):
    assert project(text).candidates == []


@pytest.mark.parametrize(
    "text",
    [
        "def f(timeout_s): ...\nf(timeout_ms=500)\n",
        "def get_user(key): ...\nget_users()\n",
        "def f(price, tax):\n    return 'Total: ' + price + tax\nf(1, 2)\n",
    ],
)
def test_a_repair_that_may_change_the_meaning_is_a_guess(project, text):
    assert project(text).candidates[0].guess


def test_two_equally_likely_spellings_are_marked_as_tied(project):
    found = project("cart = card = 1\ncarx\n")
    assert [candidate.tied for candidate in found.candidates] == [True, True]


@pytest.mark.parametrize(
    ("code", "use"),
    [
        ("def «calcualte|calculate»(): return 1  # Calculate it.", "main.calculate()"),
        ("def calculate(): return 1", "main.«calcualte|calculate»()"),
        ("max_width = 9\ndef pad(«widht|width»): return «widht|width»", "main.pad(width=1)"),
        ("def normalise(): return 1  # normalize_all", "main.«normalize|normalise»()"),
        ("def colour(): return 1  # color_map, colour_name", "main.«color|colour»()"),
    ],
)
def test_between_a_test_and_a_definition_the_garbled_one_is_mended(project, code, use):
    found = project(f"{code}\n--- test_a.py\nimport main\ndef test_a():\n    assert {use}\n")
    assert found.proposed == found.intended
