"""The columns that text tables and the report keep together."""

# These stand beside every solve rate: a row that often fell back is mostly a random walk.
CAVEATS = ("fallback_rate", "cap_rate")
