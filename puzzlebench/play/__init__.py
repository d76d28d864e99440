"""Playing one case. Nothing here knows of pytest."""
