"""The database: the log of calls is the truth, and all else follows from it by replay."""
