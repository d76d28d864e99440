# Copy to .github/workflows/ in a checkout of puzzlebench. It needs no GPU, key or download.
# In a game's own repository, install puzzlebench first, then the game, and add -k GAME.
name: mock smoke run

on: [push, pull_request]

jobs:
  smoke:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - run: puzzlebench run --bench-model mock/smoke -k "fresh-short or 5x5" --bench-levels 2 -n 2
      - uses: actions/upload-artifact@v4
        with:
          name: mock-report
          path: reports
