"""The benchmarks, a module for each job. `harness` says how to write one."""
