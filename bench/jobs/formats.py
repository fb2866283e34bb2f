"""Read the same calls in each format and layout, beside plain CSV.

Each is a quarter of cdr, in one file. Costs are for each byte of the file. Every form must give
all of its rows, and as many keys or matches as CSV does.
"""

import json
from functools import partial
from pathlib import Path

from harness import engines, files, process
from harness.bench import Bench, Side
from harness.engines import CDR_COLUMNS
from harness.results import duration

FIXED = """[columns]
caller = { start = 37, width = 15 }
called = { start = 52, width = 15 }
lrn = { start = 67, width = 10 }
"""
# How a call is written, as a pattern for DuckDB's format(). The numbers are places in CDR_COLUMNS.
LINES = {
    "asterisk": '"{6}","{2}","{3}","out","""A Caller"" <{2}>","SIP/{7}-{0}","SIP/{6}-01","Dial",'
    '"SIP/{6}/{3},60","{1}","{1}","{1}",{5},{5},"{8}","DOCUMENTATION","{0}",""',
    "freeswitch": '"A Caller","{2}","{3}","default","{1}","{1}","{1}","{5}","{5}",'
    '"NORMAL_CLEARING","{0}{0}","","{6}","PCMU","PCMU"',
    "kamailio": "INVITE|{0}|{7}|{0}@10.0.0.1|200|OK|1772323200|{2}|a.example|10.0.0.1|{3}|{3}|{6}",
    "broadworks": "{0},{6},Normal,{2},,Originating,{2},Public,{3},20260301100000.000,0-050000,Yes,"
    "{1},{1},{9},VoIP,,{3},local,,A\\, Caller",
    "ribbon": 'STOP,GSX1,{0},1,GMT,{1},1,2,3,4,{1},5,6,{5},{9},VoIP,IP-TO-IP,DEFAULT,,{2},{3},,"a,b,{7}"',
    "fixed": "{0:<17}{1:<19}{2:<15}{3:<15}{4:<10}{5:>6}{6:<10}{7:<8}{8:<10}{10:>10}",
    "xml": "<call><id>{0}</id><start>{1}</start><caller>{2}</caller><called>{3}</called>"
    "<lrn>{4}</lrn><duration>{5}</duration><carrier>{6}</carrier></call>",
}
COPIES = {"csv": "FORMAT csv", "jsonl": "FORMAT json", "parquet": "FORMAT parquet"}
# The members of each command's summary that count its rows, and what it found in them.
COUNTS = {"load": ("read", "keys"), "enrich": ("rows", "matched")}
LOAD = ["--key", "called", "--keep", "caller", "--on-conflict", "last"]
ENRICH = ["--from", "ported", "--by", "called"]


def calls(bench: Bench, name: str, rows: int) -> Path:
    def write(path: Path) -> None:
        # LIMIT may take other rows each time, so every form is made from the one CSV file.
        source = bench.workload("cdr") / "*/*" if name == "csv" else calls(bench, "csv", rows)
        limited = f"FROM {engines.duck_csv(source, CDR_COLUMNS)} LIMIT {rows}"
        if name in COPIES:
            engines.duck(f"COPY ({limited}) TO '{path}' ({COPIES[name]})")
            return
        lines = f"SELECT format('{LINES[name]}', {', '.join(CDR_COLUMNS)}) {limited}"
        around = ", PREFIX '<calls>', SUFFIX '</calls>'" if name == "xml" else ""
        engines.duck(f"COPY ({lines}) TO '{path}' (FORMAT csv, HEADER false, QUOTE ''{around})")

    return bench.kept(f"calls-{rows}.{name}", write)


def run(bench: Bench) -> None:
    ported, out, layout = bench.workload("ported"), bench.scratch / "out", bench.scratch / "l.toml"
    bench.load_ported()
    layout.write_text(FIXED)
    rows = int(2_125_000 * bench.scale)

    found: dict[tuple[str, int | None], tuple[int, int]] = {}

    def clear() -> None:
        files.remove(out)
        files.remove(bench.scratch / "store/calls")

    def seconds(count: int | None, command: str, *args: process.Argument) -> float:
        """Times a command on `count` calls, or on all of cdr. The first on those sets the answer."""
        work = partial(bench.numdip, command, *args, "--region=US")
        clear()
        summary = json.loads(work("--json"))
        read, hits = (summary[name] for name in COUNTS[command])
        expected = found.setdefault((command, count), (count or read, hits))
        if (read, hits) != expected:
            raise SystemExit(
                f"{command} {args}: {COUNTS[command]} are {read, hits}, not {expected}"
            )
        return bench.time(Side("numdip", work, before=clear))

    def cost(command: str, name: str, count: int) -> tuple[float, int]:
        path = calls(bench, name, count)
        is_layout = name in LINES and name != "xml"
        options = [f"--layout={layout if name == 'fixed' else name}"] if is_layout else []
        if command == "load":
            return seconds(count, "load", "calls", path, *LOAD, *options), files.size(path)
        edit = "--add=lrn" if is_layout and name != "fixed" else "--set=lrn"
        return seconds(count, "enrich", path, *ENRICH, edit, "--out", out, *options), files.size(
            path
        )

    for command in ("load", "enrich"):
        cost(command, "csv", 100)  # This sets the answer for the other forms.
        plain, plain_size = cost(command, "csv", rows)
        for name in [*COPIES, *LINES]:
            if not bench.wants(title := f"{command} {name}") or title == "enrich parquet":
                continue
            taken, size = (plain, plain_size) if name == "csv" else cost(command, name, rows)
            speed = f"{size / taken / 1e6:.0f} MB/s; 100 rows in {duration(cost(command, name, 100)[0])}"
            if name in LINES and name != "xml":
                bench.at_most(title, taken / size / (plain / plain_size), 1.5, "x CSV", speed)
            else:
                bench.report(title, duration(taken), speed)

    for kind, end in (("gzip", "gz"), ("zstd", "zst")):
        for count, some in ((10, "ten files"), (1, "one file")):
            if not bench.wants(title := f"enrich {kind}, {some}, writing nothing"):
                continue
            folder = bench.kept(
                f"calls-{rows}-{kind}-{count}", partial(pack, calls(bench, "csv", rows), end, count)
            )
            inflate = partial(process.run, [bench.tools / "inflate", *files.below(folder)])
            alone = bench.time(Side("inflate", inflate))
            taken = seconds(rows, "enrich", folder, *ENRICH, "--set=lrn", "--out", out, "--dry-run")
            bench.at_most(title, taken / alone, 1.3, "x", f"decompressing alone {duration(alone)}")

    if bench.wants(title := "enrich --at"):
        dated, table = bench.scratch / "dated.csv", engines.duck_csv(ported, ["number", "lrn"])
        dates = "(VALUES ('2025-01-01', 1), ('2026-03-01', 10)) dates (since, share)"
        engines.duck(f"""COPY (SELECT number, lrn, since FROM {table}, {dates}
                         WHERE number::BIGINT % share = 0) TO '{dated}'""")
        bench.numdip("load", "dated", dated, "--key=number", "--effective=since", "--region=US")
        options: list[process.Argument] = ["--by=called", "--set=lrn", "--out", out]
        plain = seconds(None, "enrich", bench.workload("cdr"), "--from=ported", *options)
        taken = seconds(
            None, "enrich", bench.workload("cdr"), "--from=dated", "--at=start", *options
        )
        bench.at_most(title, taken / plain, 1.5, "x", f"without it {duration(plain)}")


def pack(source: Path, end: str, count: int, folder: Path) -> None:
    """Writes some compressed files. Only one core can decompress each."""
    folder.mkdir()
    for digit in range(count):
        rows = f"FROM {engines.duck_csv(source, CDR_COLUMNS)} WHERE hash(id) % {count} = {digit}"
        engines.duck(f"COPY ({rows}) TO '{folder}/{digit}.csv.{end}'")
