"""Results as tables of text: one model of a table, and a writer for each format."""
