"""The views of a report: terminal, Markdown, JSON, HTML and GitHub."""
