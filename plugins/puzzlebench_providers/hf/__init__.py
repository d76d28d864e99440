"""The `hf` provider: a model of the Hugging Face Hub or a folder, run in this process."""

from puzzlebench_providers.hf.provider import HuggingFace

__all__ = ["HuggingFace"]
