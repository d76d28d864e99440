"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "games",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("description", sa.String(), nullable=False),
        sa.Column("win", sa.String(), nullable=True),
        sa.Column("tiers", sa.JSON(), nullable=False),
        sa.Column("anchors", sa.JSON(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_games")),
    )
    op.create_table(
        "levels",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("game", sa.String(), nullable=False),
        sa.Column("tier", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_levels")),
    )
    op.create_table(
        "probes",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("weights", sa.String(), nullable=True),
        sa.Column("endpoint", sa.String(), nullable=False),
        sa.Column("measured", sa.Double(), nullable=False),
        sa.Column("output_tokens_per_second", sa.Double(), nullable=True),
        sa.Column("prompt_tokens_per_second", sa.Double(), nullable=True),
        sa.Column("load_seconds", sa.Double(), nullable=True),
        sa.Column("gpu_share", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_probes")),
    )
    op.create_table(
        "result_rows",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("game", sa.String(), nullable=False),
        sa.Column("game_version", sa.Integer(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("condition", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("provider", sa.String(), nullable=False),
        sa.Column("model_id", sa.String(), nullable=False),
        sa.Column("weights", sa.String(), nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("prompt", sa.JSON(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_result_rows")),
    )
    op.create_table(
        "runs",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("to_play", sa.Integer(), nullable=False),
        sa.Column("max_cost", sa.Double(), nullable=True),
        sa.Column("spent", sa.Double(), nullable=False),
        sa.Column("charged", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_runs")),
    )
    op.create_table(
        "episodes",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("row_key", sa.String(), nullable=False),
        sa.Column("level_key", sa.String(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=True),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("turns", sa.JSON(), nullable=False),
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("worker_key", sa.String(), nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("updated", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["level_key"], ["levels.key"], name=op.f("fk_episodes_level_key")),
        sa.ForeignKeyConstraint(["row_key"], ["result_rows.key"], name=op.f("fk_episodes_row_key")),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_episodes_run_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_episodes")),
    )
    op.create_index(op.f("ix_episodes_row_key"), "episodes", ["row_key"], unique=False)
    op.create_index(op.f("ix_episodes_run_key"), "episodes", ["run_key"], unique=False)
    op.create_table(
        "workers",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("process_started", sa.Double(), nullable=False),
        sa.Column("heartbeat", sa.Double(), nullable=False),
        sa.Column("reserved", sa.Double(), nullable=False),
        sa.Column("activity", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_workers_run_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_workers")),
    )
    op.create_table(
        "calls",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("episode_key", sa.String(), nullable=False),
        sa.Column("run_key", sa.String(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("load_seconds", sa.Double(), nullable=True),
        sa.Column("endpoint", sa.String(), nullable=True),
        sa.Column("failure", sa.String(), nullable=True),
        sa.Column("stop_reason", sa.String(), nullable=True),
        sa.Column("input_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cached_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cache_write_tokens", sa.BigInteger(), nullable=True),
        sa.Column("output_tokens", sa.BigInteger(), nullable=True),
        sa.Column("reasoning_tokens", sa.BigInteger(), nullable=True),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("price", sa.JSON(), nullable=False),
        sa.Column("sent", sa.JSON(), nullable=False),
        sa.Column("messages", sa.JSON(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("thinking", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["episode_key"], ["episodes.key"], name=op.f("fk_calls_episode_key")
        ),
        sa.ForeignKeyConstraint(["run_key"], ["runs.key"], name=op.f("fk_calls_run_key")),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_calls")),
    )
    op.create_index("ix_calls_episode_key", "calls", ["episode_key"], unique=False)
    op.create_index(op.f("ix_calls_run_key"), "calls", ["run_key"], unique=False)
