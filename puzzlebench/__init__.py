"""Measure whether language models can plan. Plugins import `puzzlebench.api`."""

# Every pytest run on the machine imports this package, so it imports nothing.
