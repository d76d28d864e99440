"""Asking a model, or the journal if the call was answered before: this is how a case resumes."""

import time
import zlib
from dataclasses import dataclass, replace
from typing import Any

from puzzlebench.api import Call, Game, Prompt, Request
from puzzlebench.engine.caller import Caller
from puzzlebench.play.oracle import oracle_for
from puzzlebench.store.workers import Worker


@dataclass(frozen=True, kw_only=True)
class Asker:
    game: Game[Any]
    prompt: Prompt
    request: Request  # all but what changes from call to call
    caller: Caller
    worker: Worker
    activity: dict[str, Any]

    def __call__(self, state: Any, turn: int, attempt: int) -> Call:
        journal = self.caller.journal
        messages = self.prompt.messages(self.game.view(state), retry=attempt > 1)
        if stored := journal.answered.get((turn, attempt)):
            if stored.messages != [vars(message) for message in messages]:
                raise RuntimeError(
                    f"turn {turn} was answered for another prompt than {self.game.name} gives now: "
                    "if its rules, view or reader changed, raise the game's `version`"
                )
            return stored.call

        self.worker.activity = self.activity | {
            "turn": turn,
            "progress": self.game.progress(state),
            "call_started": time.time(),
        }
        request = replace(
            self.request,
            messages=messages,
            seed=zlib.crc32(f"{journal.key}/{turn}/{attempt}".encode()) >> 1,
            answered=len(journal.costs),
            oracle=oracle_for(self.game, state) if self.caller.entry.kind == "mock" else None,
        )
        return self.caller.call(request, turn, attempt)
