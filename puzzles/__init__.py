"""The suites of the built-in games."""
