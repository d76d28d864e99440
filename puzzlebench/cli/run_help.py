"""What `puzzlebench run --help` prints. A test holds it to the options that exist."""

RUN_HELP = """\
Usage: puzzlebench run [SUITE_FILE...] [OPTIONS]

Plays the config's models on every installed suite, or on those that you name.
Recorded cases are never played again, so the same command resumes a run.

Examples:
  puzzlebench run -k mock --bench-levels 2
  puzzlebench run -k "micro and qwen" -n 2
  puzzlebench run --bench-model PROVIDER/ID --bench-max-cost 5

What to play:
  -k EXPRESSION              cases whose names match, such as "micro and qwen"
  --bench-model PROVIDER/ID  this model, not the config's; may be repeated
  --bench-condition NAME     this condition, not each model's; may be repeated
  --bench-levels N           N levels of each tier
  --bench-repeats N          each case N times
  --collect-only -q          list the cases, and play none

Money and machines:
  --bench-estimate           estimate the calls, cost and time, and play nothing
  --bench-max-cost USD       the most it may spend; a paid model needs this
  -n N                       use N processes
  --bench-gpus 0,1           start a model server on each of these GPUs
  -x, --maxfail N            stop after the first, or the Nth, case that breaks

Files and output:
  --config FILE              default: puzzlebench.toml
  --db PATH|URL              default: $PUZZLEBENCH_DB, or puzzlebench.db
  --bench-report DIR         where to write the HTML report; default: reports
  --bench-no-report          do not write it
  --bench-progress SECONDS   time between progress lines in a log; default: 60

Every other option of pytest works too: `pytest --help` lists them.
"""
