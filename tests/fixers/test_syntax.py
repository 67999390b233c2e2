import pytest

LOOP = "def f(xs):\n    total = 0\n    for x in xs:\n"


@pytest.mark.parametrize(
    "text",
    [
        "def f(a)«|:»  # why: this\n    return a\n",
        "class A«|:»\n    x = 1\n",
        "if 1:\n    pass\nelse«|:»\n    pass\n",
        "for x in (\n    1,\n)«|:»\r\n    pass\r\n",
        "def f(a):\n    if a«|:» return 1\n",
        "try«;|:»\n    pass\nexcept OSError«|:»\n    pass\n",
        "if 1:\n    pass\n«else if|elif» 2:\n    pass\n",
        "x = 1\nif x «=|==» 1:\n    pass\n",
        "x = 1\nwhile dict(a=x) «=|==» 1 and x «=|==» 2:\n    pass\n",
        "x = 1\nassert x «=|==» 1, 'a = b'\n",
        "def f(x):\n    return x % 2 «=|==» 0\n",
        "ys = [x for x in 'ab' if x «=|==» 'a']\n",
        "x = 1\nif x «=>|>=» 1:\n    pass\n",
        "def f(n):\n    even = n % 2 «=|==» 0\n",
        'print« |(»"a %s" % 1«|)»  # note\nprint«|()»\nprint« 1,|(1, end=" ")»\n',
        'import sys\nprint« >>sys.stderr, "a"|("a", file=sys.stderr)»\nprint« 2|(2)»\n',
        pytest.param(
            "try:\n    pass\nexcept OSError«,| as» error:\n    pass\nprint« 1|(1)»\n",
            marks=pytest.mark.skipif("sys.version_info >= (3, 14)", reason="a tuple since 3.14"),
        ),
    ],
)
def test_punctuation_is_mended(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "x = [1, 2«|]»\ny = 2\n",
        "x = {\n    'a': 1,\n    'b': ')',\n«|}\n»\ndef f(): ...\n",
        "def f(v):\n    return sum(v«|)» / len(v)\n",
        "def f(v):\n    return round(sum(v) / len(v«|)», 2)\n",
        "def f(v):\n    if len(v«|)» > 0:\n        return 1\n",
        "def f(v):\n    assert f(1«|)» == 2\n",
        "def f(a, b«|)»:\n    return a\n",
        "def f(a«|)» -> int:\n    return a\n",
        "def f(r):\n    return r['a'«|]» + r['b']\n",
        "x = [\n    max(1, 2«|)»,\n    max(3, 4),\n]\n",
        "x = max(1, 2)«)|»\n",
        "x = [1, 2«)|]»\n",
        "x = max([1, 2«|]»)\n",
        "x = dict(\n    a=1,\n    b=2,\n«|)\n»y = 1\n",
        "x = «|[»1, 2]\n",
        "x = dict(«|)»\ny = 1\n",
        "def f(r):\n    return r['a'«|]»['b']\n",
        "x = max(\n    abs(1)«)|»,\n    2,\n)\n",
    ],
)
def test_a_bracket_goes_where_it_was_meant(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n    a = 1\n«     |    »b = 2\n    return a + b\n",
        "def f():\n    a = 1\n«        |    »b = 2\n    return a + b\n",
        "def f():\n«      |    »a = 1\n    b = 2\n    return a + b\n",
        "def f():\n«  |    »a = 1\n    b = 2\n    return a + b\n",
        "def f():\n    a = 1\n«|    »b = 2\n    return a + b\n",
        "def f(a):\n«|    »b = a\n«|    »return b\n",
        "def f(a):\n    b = a\n«|    »return b\n",
        "def f(a):\n    if a:\n«    |        »return 1\n    return 2\n",
        "def f(a):\n    if a:\n        return 1\n«      |    »else:\n        return 2\n",
        "def f(a):\n    if a:\n        return 1\n«        |    »else:\n        return 2\n",
        LOOP + "        total += x\n«      |    »return total\n",
        LOOP + "        total += x\n«       |    »return total\n",
        LOOP + "        y = x\n«      |        »total += y\n    return total\n",
        LOOP + "«    |        »y = x * 2\n«    |        »total += y\n    return total\n",
        LOOP + "        total += x\n«\t|    »return total\n",
        LOOP + "        y = x\n«\t|        »total += y\n    return total\n",
        "def f():\n\ta = 1\n«    |\t»b = 2\n\treturn a + b\n",
        "class A:\n    def f(self):\n        pass\n\n«   |    »def g(self):\n        pass\n",
        "« |»import os\n",
        'def f():\n    a = 1\n«     |    »b = """\n     kept\n"""\n    return a, b\n',
    ],
)
def test_indentation_follows_the_meaning(project, text):
    found = project(text)
    assert found.proposed == found.intended


@pytest.mark.parametrize(
    "text",
    [
        "assert max(2, 3«|)» == 5\n",
        "assert round(abs(3), 2«|)» == 9.99\n",
        "assert (len('a') == 2«|)», 'two'\n",
        "import pytest\ndef f():\n    with pytest.raises(OSError):\n        open('')\n"
        "«      |    »assert f\n",
        "def f():\n    def g():\n        return 1\n«     |    »assert g() == 6\n",
    ],
)
def test_a_reading_that_leaves_an_assertion_hollow_is_not_chosen(project, text):
    found = project(text)
    assert found.proposed == found.intended


def test_an_open_bracket_is_found_at_the_top_of_a_long_file(project):
    found = project("x = len('a'«|)»\n" + f"y = 1  # {'filler ' * 30}\n" * 500)
    assert found.proposed == found.intended


def test_what_is_not_a_mistake_is_left_alone(project):
    assert project("def f(:\n    return ??\n").candidates == []
