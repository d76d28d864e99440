"""The database. It stores every call, and every other result can be recomputed from those."""
