"""Take apart a node id, such as `tests/test_cart.py::TestCart::test_total[empty]`."""

from hashlib import sha256  # by name: an id is made while a test's mocks are in place

#: In a node id whose parameters held a secret, this comes before the digest of the real one.
_CONCEALED = " ***"
_DIGEST_LENGTH = 12


def digest(*parts: object) -> str:
    """Make a short id that is the same in every run and on every machine."""
    text = "\0".join(map(str, parts))
    return sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:_DIGEST_LENGTH]


def concealed(nodeid: str, masked_parameters: str) -> str:
    """Write a node id with its parameters masked. It ends in the digest that finds the test."""
    return f"{without_parameters(nodeid)}[{masked_parameters}{_CONCEALED}{digest(nodeid)}]"


def is_concealed(nodeid: str) -> bool:
    return nodeid.endswith("]") and nodeid[: -_DIGEST_LENGTH - 1].endswith(_CONCEALED)


def card_id(nodeid: str) -> str:
    """Give the id of a test's card, which is the same for its real and its concealed node id."""
    return nodeid[-_DIGEST_LENGTH - 1 : -1] if is_concealed(nodeid) else digest(nodeid)


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


def without_parameters(nodeid: str) -> str:
    path, separator, names = nodeid.partition("::")
    # A folder's name may have a bracket too.
    return path + separator + names.partition("[")[0] if separator else nodeid.partition("[")[0]


def function_of(nodeid: str) -> str:
    return without_parameters(nodeid).rpartition("::")[2]


#: The names of the ways in which a run can fail as a whole. Each has a card, as a test has.
RUN_START, RUN_COLLECTION = "pytest (start)", "pytest (collection)"
RUN_COVERAGE, RUN_END = "pytest (coverage)", "pytest (end)"
