"""Alembic runs this, on the connection that `upgrade` gives it."""

from alembic import context

from puzzlebench.store.schema import metadata
from puzzlebench.store.upgrade import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
