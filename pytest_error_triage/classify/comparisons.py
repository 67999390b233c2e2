"""Sum up a failed assertion in one line, which shows two long values where they differ."""

from __future__ import annotations

from pytest_error_triage.classify.patterns import captured, regex

#: A longer comparison would be cut in a report, perhaps before its values differ.
_SHORT = 72
#: Words kept before the first that differs. They hold the key, by which a secret is masked.
_WORDS_BEFORE = 2
_SIDE = r"(?i)(expected|desired|received|actual|left|right) ?: +(.*?),?$"
#: What pytest and unittest say of an item that only one side has.
_EXTRA = (
    r"^(?:(?:Left|Right) contains|Extra items in|Items in the \w+ set|\w+ \w+ contains \d+ addit)"
    r"(?:.*:\n)?.*"
)
_ELEMENTS = r"^First differing element (\d+):\n(.*)\n(.*)"
#: pytest's line for a key that has another value in each of two dictionaries.
_DIFFERING_ITEMS = r"(?m)^(\{.+?\}) != (\{.+\})$"
_MISMATCHED = r"^(?:comparison failed\. )?Mismatched elements: (\d+) / (\d+)"
#: An assertion that shows no more than a truth value, and the expression that gave it.
_TRUTH = r"assert (?:not )?(?:np\.)?(False|True|None)_?\n\+ +where \S+ = (.+)"
_CALLABLE = r"<(?:built-in |bound )?(?:function|method) (?:\S+\.)?(\w+)(?: .*?)?>(?=\()"


def comparison(lines: list[str]) -> str:
    """Sum up the stripped, non-empty `lines` of an assertion's message."""
    if not lines:
        return ""
    if of_arrays := _of_arrays("\n".join(lines)):
        return of_arrays
    if lines[0].startswith("assert "):
        return _where_they_differ(lines)
    if len(lines) > 1 and lines[1].startswith("assert "):
        return f"{lines[0]}: {_where_they_differ(lines[1:])}"
    sides = [found for line in lines if (found := regex(_SIDE).match(line))]
    if len(sides) == 2 and not regex(r"(?i)\bexpected\b.*\w").match(lines[0].partition(":")[0]):
        one, other = _narrowed(sides[0][2], sides[1][2])
        return f"{sides[0][1]}: {one}, {sides[1][1]}: {other}"
    start = next((i for i, line in enumerate(lines) if not line.endswith(":")), 0)
    line = lines[start]
    return line.partition(".go:")[2].partition(": ")[2] or _where_they_differ(lines[start:])


def compared_values(message: str, known: str = "", side: int = 1) -> tuple[str, str] | None:
    """Give the two values of a failed `==` or `assertEqual`, as its message prints them.

    A value may hold the operator itself. Knowing one, on `side` 0 or 1, tells where it ends.
    """
    lines = message.splitlines() or [""]
    line = next((text for text in lines if text.startswith("assert ")), "")
    operator = " == " if line else " != "
    line = line.removeprefix("assert ") or lines[0].rpartition(" differ: ")[2].partition(" : ")[0]
    if side == 0 and line.startswith(known + operator):
        return known, line[len(known + operator) :]
    if known and line.endswith(operator + known):
        return line[: -len(operator + known)], known
    left, *rest = line.split(operator)
    return (left, rest[0]) if len(rest) == 1 else None


def is_shortened(value: str) -> bool:
    """Tell whether pytest or unittest has left out a part of a value."""
    return bool(regex(r"\.\.\.|\[\d+ chars\]").search(value))


def _where_they_differ(lines: list[str]) -> str:
    """Return the first line, unless it is long or shortened and the others tell the difference."""
    first, details = lines[0], "\n".join(lines[1:])
    if found := regex(_TRUTH).match(f"{first}\n{details}"):
        return f"{_expression(found[2])} is {found[1]}"
    # After the values, unittest puts the caller's message, which may say more than they do.
    values = captured(r"^(?!assert )(\S+ != \S+) : ", first) or first
    if len(values) <= _SHORT and not is_shortened(values):
        return first
    if regex(r"^(?:assert )?(?![^\n]* (?:==|!=) )").match(first):
        return first
    if differing := regex(_DIFFERING_ITEMS).findall(details):
        # pytest lists them in the order of a set, and one error must read the same in every run.
        return _unequal(*min(differing))
    if found := regex(_ELEMENTS).search(details):
        return f"at index {found[1]}: {_unequal(found[2], found[3])}"
    if found := regex(r"^(?![-+?] )(?:At (index \d+) diff: )?(.+?) != (.+)").search(details):
        return f"{f'at {found[1]}: ' if found[1] else ''}{_unequal(found[2], found[3])}"
    if found := regex(_EXTRA).search(details):
        return found[0].replace("\n", " ")
    removed, added = (
        captured(r"^- (.+)", details),
        captured(r"^\+ (?! *(?:where|and) )(.+)", details),
    )
    if removed and added:
        # pytest marks the left side with a plus, and unittest with a minus.
        return _unequal(added, removed) if first.startswith("assert ") else _unequal(removed, added)
    sides = None if "..." in first else compared_values(first)
    return _unequal(*sides) if sides else first


def _of_arrays(message: str) -> str:
    """Sum up the message of numpy's or pandas' assertions, or of `approx` on many numbers."""
    if found := regex(_MISMATCHED).search(message):
        most = captured(r"^Max absolute difference[\w ]*: (\S+)", message).rstrip(".")
        return f"{found[1]} of {found[2]} elements differ" + (f", by up to {most}" if most else "")
    if shapes := captured(r"^\((shapes \(.*\) mismatch)\)", message):
        return shapes
    sides = regex(r"^\[left\]: +(.*)\n\[right\]: +(.*)").search(message)
    if not sides:
        return ""
    name = captured(r'\(column name=(".*")\)', message.partition("\n")[0])
    column = f"column {name} " if name else ""
    if found := regex(r"^At positional (index \d+), first diff: (.+) != (.+)").search(message):
        return f"{column}at {found[1]}: {_unequal(found[2], found[3])}"
    what = captured(r'^Attribute "(\w+)"|\b(shape|length|classes) (?:mismatch|are diff)', message)
    return f"{column}{what or 'values'}: {_unequal(sides[1], sides[2])}"


def _expression(text: str) -> str:
    """Shorten pytest's account of a call or an attribute to the name, and arguments that fit."""
    text = regex(_CALLABLE).sub(r"\1", text, count=1)
    if len(text) <= _SHORT - len(" is False"):
        return text
    attribute = captured(r"(\.\w+)$", text)
    return f"(...){attribute}" if attribute else f"{text.partition('(')[0][:_SHORT]}(...)"


def _unequal(one: str, other: str) -> str:
    return " != ".join(_narrowed(one, other))


def _narrowed(one: str, other: str) -> tuple[str, str]:
    """Cut two long values down to the words around their first difference."""
    if len(one) + len(other) <= _SHORT:
        return one, other
    # A cut inside a word would leave half of a secret, which could not be masked.
    left, right = (regex(r"[^\s,]+[\s,]*").findall(value) for value in (one, other))
    pairs = enumerate(zip(left, right, strict=False))
    at = next((index for index, (a, b) in pairs if a != b), min(len(left), len(right)))
    start, end = max(0, at - _WORDS_BEFORE), at + 2

    def cut(words: list[str]) -> str:
        middle = "".join(words[start:end]).strip()
        return f"{'... ' if start else ''}{middle}{' ...' if end < len(words) else ''}"

    return cut(left), cut(right)
