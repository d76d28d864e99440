"""Measure whether language models can plan. Plugins import `puzzlebench.api`.

PYTEST_DONT_REWRITE: `puzzlebench run` imports this before pytest, which would warn of it.
"""

# Every pytest run on the machine imports this package, so it imports nothing.
