"""A run as a list of events, appended as they happen, so that it outlives its process.

A run has a folder, and each of its processes has a part of it:

    lock          held for as long as the run lives
    run.jsonl     the events of the process that gathers the results
    run.slow      is touched when the watchdog finds a phase slow
    run.stack     where the process was, when it was last asked
    run.SIGTERM   where it was when that signal came; likewise SIGHUP
    run.crash     what Python's faulthandler printed
    run.gone      is made when the watchdog sees the process end

An xdist worker has the same files, whose events say only what it is running.

Events carry no time. The files' own times say how long a phase lasted, and no test can freeze them.
"""

#: The part of the process that gathers the results.
MAIN = "run"
#: How the name of a worker's part begins.
WORKER = "worker-"
EVENTS, LOCK = ".jsonl", "lock"
