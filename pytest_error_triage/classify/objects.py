"""Read an attribute of an object that may raise or warn when it is looked at."""

from typing import Any


def get(value: object, *names: str) -> Any:
    """Return `value.a.b`, or None where an attribute is missing or raises."""
    try:
        for name in names:
            if type(value) is dict:
                value = value.get(name)
            else:
                value = None if _warns(type(value), name) else getattr(value, name, None)
    except (Exception, SystemExit):
        return None
    return value


def _warns(kind: type, name: str) -> bool:
    """Tell whether reading a property would put a deprecation warning into the user's run."""
    field = getattr(kind, name, None)
    if type(field) is not property:
        return False
    names = getattr(getattr(field.fget, "__code__", None), "co_names", ())
    return "warn" in names or hasattr(field.fget, "__deprecated__")
