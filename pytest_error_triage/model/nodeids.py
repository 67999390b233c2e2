"""Take apart a node id, such as `tests/test_cart.py::TestCart::test_total[empty]`."""


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


def without_parameters(nodeid: str) -> str:
    return nodeid.partition("[")[0]


def function_of(nodeid: str) -> str:
    return without_parameters(nodeid).rpartition("::")[2]
