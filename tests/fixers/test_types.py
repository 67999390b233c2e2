"""Missing `await`, `self` and `return`, and text joined to a number."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")

LOAD = "import asyncio\nasync def load():\n    return [1]\nasync def main():\n"
RUN = "asyncio.run(main())\n"


@pytest.mark.parametrize(
    "text",
    [
        LOAD + "    return «load()|(await load())»[0]\n" + RUN,
        LOAD + "    return len(«|await »load())\n" + RUN,
        LOAD + "    for x in «|await »load():\n        pass\n" + RUN,
        LOAD + "    task = load()\n    x = «|await »load()\n    await task\n    x.pop()\n" + RUN,
        LOAD + "    return «|await »load()\nasyncio.run(main()).pop()\n",
        LOAD + "    return sum([«|await »load() for _ in 'ab'])\n" + RUN,
        "--- test_a.py\n" + LOAD + "    assert «|await »load() == [1]\ndef test_a():\n    " + RUN,
        "import asyncio\nclass A:\n    n = 0\n    async def add(self):\n        self.n += 1\n"
        "    async def run(self):\n        «|await »self.add()\n"
        "def check(a):\n    asyncio.run(a.run())\n    assert a.n == 1\ncheck(A())\n",
        "class A:\n    def f(«|self»):\n        return 1\nA().f()\n",
        "class A:\n    def __init__(«|self, »x, y=1):\n        self.x = x\nA(1)\n",
        "class A:\n    def f(«|self, »x=1):\n        return 1\nA().f(x=2)\n",
        "class A:\n    @classmethod\n    def f(\n«|        cls,\n»        x,\n    ): ...\nA.f(1)\n",
        "--- test_a.py\nclass TestA:\n    def test_a(«|self»):\n        pass\n",
        "def f(n):\n    return «n|str(n)» + ' items'\nf(1)\n",
        "def f(a, b):\n    return «a + b|str(a + b)» + ' items'\nf(1, 2)\n",
        "def f(xs):\n    return 'n: ' + «len(xs)|str(len(xs))» + '!'\nf([])\n",
        "def f(n):\n    s = 'a'\n    s += «n|str(n)»\nf(1.5)\n",
        "def f(n):\n    return (\n        'a'\n        + «n * 2|str(n * 2)»\n    )\nf(1)\n",
        "def f(row):\n    total = 0\n    total += «row|int(row)»\nf('2')\n",
        "', '.join(«[1, 2]|map(str, [1, 2])»)\n",
        "def f(a):\n    «|return »a * 2\nf(1) + 1\n",
        "def f(a):\n    b = a * 2\n«|    return b\n»f(1) + 1\n",
        "def f(xs):\n    out = []\n    for x in xs:\n        y = x\n        out.append(y)\n"
        "«|    return out\n»len(f([1]))\n",
        "def f(xs):\n    d = {}\n    d['a'] = xs\n«|    return d\n»f(1)['a']\n",
        "def f(a):\n    if a:\n        return 'a'\n"
        "    else:\n        «|return »'b'\nf(0).upper()\n",
        "def deco(f):\n    def inner():\n        return f()\n«|    return inner\n»"
        "@deco\ndef g():\n    return 1\ng()\n",
        "class B:\n    def add(self, x):\n"
        "        self.x = x\n«|        return self\n»B().add(1).add(2)\n",
        "--- lib.py\ndef total(xs):\n"
        "    s = 0\n    for x in xs:\n        s += x\n«|    return s\n»\n"
        "--- test_a.py\nfrom lib import total\n"
        "def test_a():\n    n = total([1])\n    assert n == 1\n",
        "--- test_a.py\nimport pytest\n@pytest.fixture\ndef user():\n    «|return »dict(a=1)\n"
        "def test_a(user):\n    assert user['a']\n",
    ],
)
def test_a_type_mistake_is_mended(project, text):
    found = project(text)
    assert found.proposed == found.intended


def test_a_function_that_returns_none_on_purpose_is_left_alone(project):
    assert project("def f(d):\n    return d.get('a')\nf({}).upper()\n").candidates == []


@pytest.mark.parametrize(
    "code",
    [
        "def f(word):\n    user = 'ann'\n    if user and word == 'b':\n        return user\n",
        "def f(word):\n    key = word.lower()\n    for x in []:\n        return x, key\n",
    ],
)
def test_a_function_that_finds_nothing_is_not_made_to_return_something(project, code):
    assert (
        project(
            f"{code}--- test_a.py\nfrom main import f\n"
            "def test_a():\n    assert f('a') is not None\n"
        ).candidates
        == []
    )


def test_an_exception_that_lacks_its_raise_is_not_returned(project):
    found = project("def f():\n    ValueError('no')\nf().x\n")
    assert found.candidates == []


def test_no_await_is_guessed_from_a_name_that_many_methods_have(project):
    streams = "".join(f"class S{n}:\n    async def write(self): ...\n" for n in range(3))
    found = project(
        f"import asyncio, io\n{streams}async def send(file):\n    file.write('a')\n"
        "assert asyncio.run(send(io.StringIO()))\n"
    )
    assert found.candidates == []


def test_a_fixture_that_is_asked_for_its_effect_gets_no_return(project):
    found = project(
        "--- test_a.py\nimport pytest\n@pytest.fixture\ndef here(monkeypatch):\n"
        "    monkeypatch.chdir('.')\ndef test_a(here):\n    {}.get(1).upper()\n"
    )
    assert found.candidates == []
