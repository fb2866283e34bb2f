"""What the benchmark jobs share: workloads, timing, answer checks and the table of results.

A job is a module in `jobs/` with a docstring and a function `run(bench: Bench) -> None`. It hands
`bench.race` a `Side` for numdip and one for each peer. Each side runs once untimed, to warm the
page cache and to have its answer checked, and then as often as `--runs` says.

numdip is timed as a whole process, with its defaults. Peers that are Python packages run inside
this process, so they pay nothing to start.
"""
