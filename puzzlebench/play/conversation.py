"""Builds the messages of each call: the prompt, with any examples, images and earlier replies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from puzzlebench.api import (
    Answer,
    AssistantMessage,
    BoundsTurns,
    DrawsImages,
    Example,
    Extras,
    Game,
    ImageMessage,
    Level,
    Message,
    Options,
    Prompt,
    Reply,
    Simulates,
    StatesBudget,
    UserError,
)


class Conversation:
    """The messages of one episode. It only appends, since vendors sign what came before."""

    def __init__(self, game: Game[Any], prompt: Prompt, level: Level, options: Options) -> None:
        self._game, self._prompt, self._extras = game, prompt, prompt.extras
        if self._extras.tries and not isinstance(game, Simulates):
            raise UserError(f"the prompt {prompt.name!r} has tries: {game.name} needs `simulate`")
        self._examples: list[Message] = []
        for example, start in example_starts(game, self._extras, level, options):
            shown = _without_system(self._position(start))
            self._examples += [*shown, Message("assistant", example.reply)]
        self._so_far: Sequence[Message] = ()
        self._cut_note = ""
        self.repeated = 0  # how many of the latest messages are the previous call and its reply

    def ask(self, state: Any, attempt: int, tries_left: int, tried: Answer) -> Sequence[Message]:
        """Write the next call's messages. `tried` is the last answer, if that was a try."""
        goes_on = self._extras.history or (self._extras.tries and attempt > 1)
        earlier = self._so_far if goes_on else ()
        if not earlier:
            new = self._with_examples(self._position(state, retry=attempt > 1))
        elif attempt == 1:
            new = _without_system(self._position(state))
        elif tried is None:
            note = self._prompt.retry_note(self._view(state, tries_left))
            new = [Message("user", note + _paragraphs(self._cut_note))]
        else:
            new = [self._result_of_try(state, tried, tries_left)]
        self._so_far, self.repeated = [*earlier, *new], len(earlier)
        return self._so_far

    def hear(self, reply: Reply) -> None:
        self._cut_note = self._extras.cut_off if reply.stop_reason == "cap" else ""
        if self._extras.converses:
            counted = reply.usage.input_tokens
            said = AssistantMessage("assistant", reply.text, reply.thinking, reply.blocks, counted)
            self._so_far = [*self._so_far, said]

    def _position(self, state: Any, *, retry: bool = False) -> Sequence[Message]:
        messages = self._prompt.messages(self._view(state, self._extras.tries), retry=retry)
        budget = _budget_note(self._game, state) if self._extras.budget else ""
        notes = _paragraphs(self._cut_note if retry else "", budget)
        ending = (replace(m, text=m.text + notes) if notes else m for m in messages[-1:])
        return [*messages[:-1], *(self._with_image(last, state) for last in ending)]

    def _result_of_try(self, state: Any, answer: Answer, tries_left: int) -> Message:
        assert isinstance(self._game, Simulates)
        after = self._game.simulate(state, answer)
        text = self._prompt.result_of_try(self._view(after, tries_left))
        return self._with_image(Message("user", text), after)

    def _view(self, state: Any, tries_left: int) -> Mapping[str, Any]:
        view = self._game.view(state)
        return {**view, "tries_left": tries_left} if self._extras.tries else view

    def _with_image(self, message: Message, state: Any) -> Message:
        if not self._extras.image:
            return message
        return ImageMessage(message.role, message.text, [image_of(self._game, state)])

    def _with_examples(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not self._examples:
            return messages
        system = [message for message in messages if message.role == "system"]
        return [*system, *self._examples, *_without_system(messages)]


def _budget_note(game: Game[Any], state: Any) -> str:
    """Word what is left of a level's limits. Stored calls hold this text, so it must not change."""
    if isinstance(game, StatesBudget):
        left = game.budget_left(state)
    else:
        left = {"Turns": game.most_turns_left(state)} if isinstance(game, BoundsTurns) else {}
    return " ".join(f"{what} left: {count}." for what, count in left.items())


def _paragraphs(*notes: str) -> str:
    return "".join(f"\n\n{note}" for note in notes if note)


def _without_system(messages: Sequence[Message]) -> list[Message]:
    return [message for message in messages if message.role != "system"]


def example_starts(
    game: Game[Any], extras: Extras, level: Level, options: Options
) -> Iterator[tuple[Example, Any]]:
    """Yield the examples that go before this level, each with its first state."""
    for example in extras.examples:
        if example.level != level.data:  # a user's file of levels can hold anything
            yield example, game.start(Level(example.level), options)


def image_of(game: Game[Any], state: Any) -> bytes:
    """Draw a PNG file: the game's own, or else one of its picture."""
    if isinstance(game, DrawsImages):
        return game.image(state)
    picture = game.picture(state)
    if picture is None or any(tile.outline for tile in picture.tiles.values()):
        raise UserError(
            f"{game.name} cannot be shown as an image: it needs a `picture` whose tiles have no "
            "outlines, or an `image` method"
        )
    from puzzlebench.play.png import png_of  # only these conditions need Pillow

    return png_of(picture)
