"""Adds the accounts of the budget, a model's place in a series, and a batch's details."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("result_rows", sa.Column("step", sa.BigInteger(), nullable=True))
    op.add_column("result_rows", sa.Column("series", sa.String(), nullable=True))
    op.add_column("batches", sa.Column("details", sa.JSON(), nullable=True))
    _add_accounts()
    _add_reservations()
    with op.batch_alter_table("runs") as runs:
        runs.drop_column("spent")
        runs.drop_column("charged")
    with op.batch_alter_table("workers") as workers:
        workers.drop_column("reserved")
    _set_old_questions_apart()


def _add_accounts() -> None:
    op.create_table(
        "accounts",
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("row_key", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("spent", sa.Double(), nullable=False),
        sa.Column("kept_to_cap", sa.Integer(), nullable=False),
        sa.Column("overrun", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_key", "row_key", name=op.f("pk_accounts")),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_accounts_run_key")),
    )
    op.execute(
        """
        INSERT INTO accounts (run_key, row_key, kind, spent, kept_to_cap, overrun)
        SELECT calls.run_key, row_key, kind, sum(cost), 0, 0
        FROM calls
        JOIN episodes ON episodes.key = episode_key
        JOIN result_rows ON result_rows.key = row_key
        WHERE kind IN ('paid', 'mock') AND cost IS NOT NULL
        GROUP BY calls.run_key, row_key, kind
        """
    )


def _add_reservations() -> None:
    reservations = op.create_table(
        "reservations",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("row_key", sa.String(), nullable=False),
        sa.Column("episode_key", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("worker_key", sa.String(), nullable=True),
        sa.Column("batch_key", sa.String(), nullable=True),
        sa.Column("worst_case", sa.Double(), nullable=False),
        sa.Column("margin", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_reservations")),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_reservations_run_key")),
    )
    out = sa.text(
        "SELECT batches.key, run_key, row_key, kind, lines"
        " FROM batches JOIN result_rows ON result_rows.key = row_key"
    ).columns(lines=sa.JSON)
    for batch in op.get_bind().execute(out).all():
        same = {"run_key": batch.run_key, "row_key": batch.row_key, "batch_key": batch.key}
        same |= {"kind": batch.kind, "margin": 0}
        records = [
            {"key": line["key"], "episode_key": line["episode_key"], "worst_case": reserved, **same}
            for line in batch.lines
            if (reserved := line["reserved"]) is not None
        ]
        if records:
            op.bulk_insert(reservations, records)


def _set_old_questions_apart() -> None:
    """Give the stored `judge` levels a tier of their own: a shortcut answered most of them."""
    op.execute(
        "UPDATE levels SET tier = 'judge-v1', name = replace(name, 'judge-', 'judge-v1-')"
        " WHERE game = 'skills' AND tier = 'judge'"
    )
    connection = op.get_bind()
    rows = set(connection.scalars(sa.text("SELECT key FROM result_rows WHERE game = 'skills'")))
    runs = sa.table("runs", sa.column("key"), sa.column("planned", sa.JSON))
    for key, planned in connection.execute(sa.select(runs)).all():
        # They can no longer be played, so none is left to do.
        kept = [one for one in planned or () if one["tier"] != "judge" or one["row"] not in rows]
        if planned and kept != planned:
            connection.execute(sa.update(runs).where(runs.c.key == key).values(planned=kept))
