"""The two private parts that most tests need, so that moving either changes one line."""

from puzzlebench.store.database import Database
from puzzlebench.study.plugins import load_registry

__all__ = ["Database", "load_registry"]
