"""The error with which a command declines a request."""


class Refusal(Exception):
    """Bad usage or input. The command prints the message and exits with status 2."""
