"""Two steps of GRPO on Sokoban, small enough for a CPU. It needs `pip install trl`."""

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from puzzlebench import rl

# A short prompt keeps the steps quick. Without it, the condition is `standard`.
PROMPT = {
    "game": "sokoban",
    "user": '{{ board }}\nWrite one move, U, D, L or R, as JSON such as {"moves": "U"}.',
}
EASY = {"size": 6, "boxes": 1, "length": [1, 3]}
config = {"prompts": {"tiny": PROMPT}}
prompts = rl.dataset("sokoban", "fresh-short", 8, "tiny", reward="progress", config=config, **EASY)

settings = GRPOConfig(
    output_dir="grpo-sokoban",
    max_steps=2,
    per_device_train_batch_size=8,
    num_generations=8,
    max_completion_length=16,
    logging_steps=1,
    save_strategy="no",
    use_cpu=True,
    bf16=False,
)
trainer = GRPOTrainer(
    model="HuggingFaceTB/SmolLM2-135M-Instruct",
    args=settings,
    train_dataset=Dataset.from_list(prompts),
    reward_funcs=rl.reward,
)
trainer.train()
