"""Adds batches, hidden rows, and what a call says of the model that served it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "result_rows", sa.Column("hidden", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    for name in ("served_model", "fingerprint", "refusal", "batch_key"):
        op.add_column("calls", sa.Column(name, sa.String(), nullable=True))
    for name in ("previous", "blocks"):
        op.add_column("calls", sa.Column(name, sa.JSON(), nullable=True))
    op.add_column("runs", sa.Column("planned", sa.JSON(), nullable=True))
    op.add_column("games", sa.Column("tier_descriptions", sa.JSON(), nullable=True))
    op.create_table(
        "batches",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("row_key", sa.String(), nullable=False),
        sa.Column("vendor_id", sa.String(), nullable=True),
        sa.Column("submitted", sa.Double(), nullable=False),
        sa.Column("lines", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_batches")),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_batches_run_key")),
        sa.ForeignKeyConstraint(["row_key"], ["result_rows.key"], name=op.f("fk_batches_row_key")),
    )
