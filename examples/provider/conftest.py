"""A provider for a model that is any program: the prompt on its input, the reply on its output."""

import shutil
import subprocess

from puzzlebench import api


class ProgramOptions(api.Options):
    command: list[str]


class Program(api.Provider):
    name = "program"
    billing = "local"
    options = ProgramOptions

    def inspect(self, model: api.Model) -> api.ModelFacts:
        if not shutil.which(model.options.command[0]):
            raise api.ModelUnavailable(f"install {model.options.command[0]}, or correct `command`")
        return api.ModelFacts()

    def adapt(
        self, model: api.Model, facts: api.ModelFacts, settings: api.Settings
    ) -> api.Settings:
        return api.Settings()  # it honours none, and its rows will say so

    def call(self, request: api.Request) -> api.Reply:
        prompt = "\n\n".join(message.text for message in request.messages)
        done = subprocess.run(
            request.model.options.command, input=prompt, capture_output=True, text=True
        )
        if done.returncode:
            raise api.Outage(f"the program failed: {done.stderr}")
        return api.Reply(text=done.stdout)


@api.hookimpl
def puzzlebench_providers() -> list[api.Provider]:
    return [Program()]
