"""The server behind `error-triage serve`. It needs the extra `web`."""
