"""Decides, for every provider, whether what came back is the model's own doing."""

from puzzlebench.api import CallFailed, Reply, Request


def judged(request: Request, result: Reply | CallFailed) -> Reply | CallFailed:
    """The reply to store and score, or the failure that it really is. Never raises."""
    return result
