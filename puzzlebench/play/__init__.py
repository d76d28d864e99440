"""One episode and its metrics. Nothing here does input or output."""
