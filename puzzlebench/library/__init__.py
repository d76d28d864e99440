"""puzzlebench for scripts and notebooks. Its public names are attributes of `puzzlebench`."""
