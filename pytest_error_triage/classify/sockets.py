"""Find the address that a failed `sock.connect(...)` or `sock.bind(...)` was given.

The socket's error does not name it, and the frame may hold several addresses. The call's own
bytecode says which one was passed, with no source file to read and no code to run.
"""

from __future__ import annotations

import dis
from types import FrameType, TracebackType

_CALLS = frozenset(("connect", "bind"))
_VARIABLES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_MAX_BYTECODE = 50_000


def argument_of(entry: TracebackType) -> tuple[object] | None:
    """Return what a traceback's last call was given, if that can be told. None for other calls."""
    code = entry.tb_frame.f_code
    if _CALLS.isdisjoint(code.co_names) or len(code.co_code) > _MAX_BYTECODE:
        return None
    before = [each for each in dis.get_instructions(code) if each.offset < entry.tb_lasti]
    steps: list[dis.Instruction] = []
    for step in reversed(before[-30:]):
        if step.opname in _ATTRIBUTES and step.argval in _CALLS:
            return (_value(steps, entry.tb_frame),)
        if step.opname == "POP_TOP" or step.opname.startswith("STORE_"):
            break  # An earlier statement ends here.
        steps.insert(0, step)
    return None


def _value(steps: list[dis.Instruction], frame: FrameType) -> object:
    """Evaluate an expression of constants, variables, fields and tuples. Any other gives None."""
    scope = {**frame.f_globals, **frame.f_locals}
    stack: list[object] = []
    for step in steps:
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(step.argval)
        elif step.opname.startswith(_VARIABLES):
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            stack += map(scope.get, names)
        elif step.opname == "LOAD_ATTR" and stack:
            stack.append(getattr(stack.pop(), "__dict__", {}).get(step.argval))
        elif step.opname == "BUILD_TUPLE" and step.argval:
            stack[-step.argval :] = [tuple(stack[-step.argval :])]
        elif step.opname not in ("PRECALL", "EXTENDED_ARG", "PUSH_NULL"):
            return None
    return stack[0] if len(stack) == 1 else None
