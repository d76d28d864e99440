"""Turn a clone of PlanBench into a file of replies and a suite, for `puzzlebench grade`.

    python convert.py LLMs-Planning planbench

Each problem is taken from the prompt that the model was sent. PlanBench is by Valmeekam et al.,
under the MIT licence: https://github.com/karthikv792/LLMs-Planning
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# A tier, a model, and the folder with its results. Add a line to grade another model.
SOURCES = (
    ("blocks", "gpt-4", "results/blocksworld/gpt-4_chat"),
    ("blocks-long", "o1-preview", "results_backprompting/blocksworld_hard/o1-preview_chat"),
    ("blocks-long", "deepseek-r1", "results_backprompting/blocksworld_hard/deepseek-r1-api"),
    ("logistics", "o1-preview", "results/logistics/o1-preview_chat"),
    (
        "logistics-scrambled",
        "o1-preview",
        "results/obfuscated_randomized_logistics/o1-preview_chat",
    ),
    ("boxes", "o1-preview", "results/sokoban/o1-preview_chat"),
)


def results_file(clone: Path, folder: str) -> Path:
    """Find the zero-shot PDDL results. Longer names beside them are those of runs with feedback."""
    files = list(clone.glob(f"*/{folder}/task_1_*zero_shot*pddl*.json"))
    if not files:
        raise SystemExit(f"{clone} has no zero-shot PDDL results in */{folder}")
    return min(files, key=lambda path: (len(path.name), path))


def first_exchange(instance: dict[str, Any]) -> tuple[str, str | None]:
    """Return the prompt and the model's first reply, before any feedback."""
    if "query" in instance:
        return instance["query"], instance.get("llm_raw_response")
    prompt, *later = [m["content"] for m in instance["messages"] if m["role"] != "system"]
    return prompt, later[0] if later else None


def definitions(prompt: str) -> Iterator[str]:
    """Yield each `(define ...)`. Some prompts have a surplus bracket after the problem."""
    for start in re.finditer(r"\(define\b", prompt):
        depth = 0
        for found in re.compile(r";.*|[()]").finditer(prompt, start.start()):
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if depth == 0:
                yield prompt[start.start() : found.end()] + "\n"
                break


def convert(clone: Path, out: Path) -> int:
    """Write the problems, the suite and the replies. Return the number of replies."""
    lines = []
    for tier, model, folder in SOURCES:
        (out / tier).mkdir(parents=True, exist_ok=True)
        for instance in json.loads(results_file(clone, folder).read_bytes())["instances"]:
            prompt, reply = first_exchange(instance)
            if reply is None:  # the model was not asked
                continue
            level = f"p{instance['instance_id']:03}"
            domain, *_, problem = definitions(prompt)
            (out / tier / "domain.pddl").write_text(domain, encoding="utf-8")
            (out / tier / f"{level}.pddl").write_text(problem, encoding="utf-8")
            lines.append(json.dumps({"tier": tier, "level": level, "model": model, "reply": reply}))
    (out / "replies.jsonl").write_text("".join(f"{line}\n" for line in lines))
    tiers = dict.fromkeys(tier for tier, _, _ in SOURCES)
    tables = "".join(f'\n[tiers.{tier}]\nfile = "{tier}"\n' for tier in tiers)
    (out / "planbench.suite.toml").write_text(f'game = "pddl"\n{tables}')
    return len(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Turn a clone of PlanBench into replies to grade.")
    parser.add_argument("clone", type=Path, help="a clone of karthikv792/LLMs-Planning")
    parser.add_argument("out", type=Path, help="the folder to write")
    arguments = parser.parse_args()
    print(f"Wrote {convert(arguments.clone, arguments.out):,} replies to {arguments.out}")
