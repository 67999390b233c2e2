"""Keep copies of standard modules as they were before any test ran.

A failure is classified while the test's mocks are still in place. `mock.patch("os.stat")` changes
the module, and pyfakefs and freezegun also change every global that refers to it or to one of its
functions. None of them reaches into these copies.

A copy does not protect what its functions call in turn. So code that runs during a test uses the
functions that are written in C, or that call nothing public: `os.stat`, but not `os.path.exists`.
"""

import _socket
import ast
import gc
import inspect
import io
import marshal
import math
import operator
import os
import re
import sys
import warnings
import weakref
import zlib
from types import SimpleNamespace
from typing import TYPE_CHECKING

__all__ = [
    "_socket",
    "ast",
    "gc",
    "inspect",
    "io",
    "marshal",
    "math",
    "operator",
    "os",
    "re",
    "sys",
    "warnings",
    "weakref",
    "zlib",
]

if not TYPE_CHECKING:
    for _name in __all__:
        globals()[_name] = SimpleNamespace(**vars(globals()[_name]))
