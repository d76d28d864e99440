"""Problems that are the user's to mend. They are shown as one line, with no traceback."""


class UserError(Exception):
    """Say what happened, where, and what to do next."""


class LevelsUnavailable(UserError):
    """A tier's data is not on this machine. Its cases skip with this message."""
