"""Times numdip beside its peers, checks that their answers agree, and prints the ratios.

The exit code is 1 if a target was missed. Besides the Python packages that it installs, it needs
Linux, and these programs: xmllint, sqlite3, valkey-server, minio, nginx, nsd and PostgreSQL.
"""

import argparse
import importlib
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jobs
from harness.bench import Bench
from harness.results import table

ROOT = Path(__file__).resolve().parents[2]
JOBS = {
    module.name: importlib.import_module(f"jobs.{module.name}")
    for module in pkgutil.iter_modules(jobs.__path__)
}


def arguments() -> argparse.Namespace:
    summaries = [f"  {name:10}{(job.__doc__ or '').splitlines()[0]}" for name, job in JOBS.items()]
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="\n".join(["jobs:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="the jobs to run (default: all)")
    add("--only", default="", metavar="REGEX", help="run only the cases whose titles match")
    add("--peers", default="", metavar="REGEX", help="run only the peers whose names match")
    add("--scale", type=float, default=1.0, help="a multiple of the standard size; 10 is full")
    add("--runs", type=int, default=3, help="timed runs, of which the median counts (default: 3)")
    add("--data", type=Path, metavar="DIR", help="where the workloads of this scale are kept")
    add("--scratch", type=Path, metavar="DIR", help="where outputs go; it must be on a real disk")
    add("--numdip", type=Path, metavar="FILE", help="use this binary, and do not build one")
    add("--tools", type=Path, metavar="DIR", help="use the generator and other programs built here")
    args = parser.parse_args()
    for name in set(args.jobs) - set(JOBS):
        parser.error(f"there is no job {name}; choose from {', '.join(JOBS)}")
    return args


def build(package: str) -> Path:
    command = ["cargo", "build", "--release", "--package", package]
    subprocess.run([*command, "--target-dir", "target"], cwd=ROOT, check=True)
    return ROOT / "target/release"


def main() -> int:
    args = arguments()
    scratch = args.scratch or ROOT / "target/bench"
    scratch.mkdir(parents=True, exist_ok=True)
    numdip = (args.numdip or build("numdip") / "numdip").resolve()
    tools = (args.tools or build("numdip-bench")).resolve()
    data = (args.data or ROOT / f"target/bench/data-{args.scale:g}").resolve()
    results = []
    for name in args.jobs or JOBS:
        with tempfile.TemporaryDirectory(dir=scratch, prefix=f"{name}-") as folder:
            bench = Bench(
                binary=numdip,
                tools=tools,
                data=data,
                scratch=Path(folder).resolve(),
                scale=args.scale,
                runs=args.runs,
                only=args.only,
                peers=args.peers,
            )
            JOBS[name].run(bench)
            results += bench.results
    print(table(results))
    return 0 if all(result.met for result in results) else 1


sys.exit(main())
