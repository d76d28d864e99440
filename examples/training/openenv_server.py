"""Serves a tier through OpenEnv, by which several trainers take games of many turns.

pip install openenv ".[rl]"
python openenv_server.py sokoban fresh-short --port 8000
"""

import argparse
import json
from functools import partial

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
from pydantic import ConfigDict

from puzzlebench import rl


class Reply(Action):
    """Some trainers take a reply that is a JSON object for the action itself, so both are read."""

    model_config = ConfigDict(extra="allow")
    text: str = ""


class Prompt(Observation):
    text: str
    messages: list[dict[str, str]]
    outcome: str | None = None


class Puzzles(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    REQUIRES_SINGLE_THREAD_EXECUTOR = True  # a game need not be thread-safe

    def __init__(self, game, tier):
        super().__init__()
        self._env, self._state = rl.Env(game, tier, reward="progress"), State()

    def reset(self, seed=None, episode_id=None, **options):
        self._state = State(episode_id=episode_id)
        text, info = self._env.reset(seed=seed, options=options)
        return Prompt(text=text, messages=info["messages"])

    def step(self, action, timeout_s=None, **_):
        self._state.step_count += 1
        text, reward, *ends, info = self._env.step(action.text or json.dumps(action.model_extra))
        shown = {"text": text, "messages": info["messages"], "outcome": info.get("outcome")}
        return Prompt(**shown, reward=reward, done=any(ends))

    @property
    def state(self):
        return self._state


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("game")
    parser.add_argument("tier")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    make = partial(Puzzles, given.game, given.tier)
    app = create_fastapi_app(make, Reply, Prompt, max_concurrent_envs=64)
    uvicorn.run(app, host="127.0.0.1", port=given.port)
