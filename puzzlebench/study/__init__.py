"""What is to be played: plugins, config, suites, cases, settings and their identity."""
