"""Run trials in forks of a process that has already imported pytest and the tests' libraries.

Most of a short trial is spent importing what no experiment changes. But an import is not a pure
function: it may read the environment, the clock or a patch that a conftest.py has just made, and
it may change other modules. So a library is never simply left in `sys.modules`:

1. The first trial runs in a new interpreter, and lists the libraries that it imports (`imports`).
2. Beside it, a *template* follows that list. It notes what each import read, and gives up those
   that touch the project or that a fork cannot carry, such as a thread (`preload`).
3. The template takes them out of `sys.modules` again, and forks for each trial (`program`).
4. When the fork comes to import one, it gets the loaded module, provided that importing it now
   would have read the same things (`shelf`). If not, or if it never imports the library, the fork
   gives up before its first test, and the trial runs cold.

`executor` decides which process runs a world, and `interpreter` is its handle on one.

No such check sees everything, since C code reads what it likes. That is why proofs are confirmed
in interpreters that were never forked.
"""
