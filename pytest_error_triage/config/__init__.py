"""Settings: their defaults, the flags' values, and reading them from files."""
