"""The views of a report: terminal, Markdown, JSON and GitHub."""
