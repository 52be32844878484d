"""What is compared with what. In each race the first contender is the one being judged."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import timing
from benchmarks.contenders import (
    INVOKE,
    PEERS,
    Command,
    Peers,
    fresh_clone,
    ours,
    scripts,
    without_hadoop,
)
from benchmarks.inputs import TWO_LINES, Inputs
from benchmarks.shapes import SHAPES, Shape
from benchmarks.timing import OUTPUT, Timing
from hdfs_tools import sources
from hdfs_tools.console import size_in_words
from hdfs_tools.engines import Hadoop
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.places import writable_cache_dir
from hdfs_tools.sandbox.daemons import Sandbox

Races = Iterator[tuple[str, dict[str, Timing]]]
OURS = "pydoop-jobs"
ANALYSES = ("hostcount", "covid-spikes", "donotcall")
MANY_FILES = 32
RARE_WORD = "loomings"
LAB_LOOP = r"""
set -eo pipefail
for id in $(seq 10); do
  "$0" fs -cat "$1/$id.txt" | awk -v id=$id '{print id ":" NR "\t" $0}' |
    "$0" fs -put - "$2/$id.txt_gn"
done
"""


class Suites:
    """Each public method is a suite, which docs/benchmarks.md describes."""

    def __init__(self, hadoop: Hadoop, books: Path, folder: Path, runs: int) -> None:
        self.hdfs, self.folder = hadoop.hdfs, folder
        self.inputs, self.peers = Inputs(hadoop.hdfs, books), Peers(hadoop, folder)
        self.race = partial(timing.race, hadoop.hdfs, folder, runs)
        self._warm_up()

    def _warm_up(self, *options: str) -> None:
        """Run one small job, so that no race pays for what first use builds and ships."""
        timing.measure(ours("index", self.inputs.two_lines(), *options)(OUTPUT), self.folder)
        self.hdfs.delete(self.hdfs.absolute(OUTPUT))
        time.sleep(1)
        while any(writable_cache_dir().glob("classes-*.partial-*")):
            time.sleep(0.2)
        Sandbox().end("engine")  # The next one uses the classes that were just saved.

    def _against_peers(self, job: str, source: str, **limit: str) -> dict[str, Timing]:
        """Race a built-in job against its peers.

        `limit` has the name of an engine that needs no Hadoop, and its package.
        """
        java = None if job == "donotcall" else self.peers.java(job, source)
        contenders = {
            OURS: ours(job, source),
            "Java": java,
            "PySpark": self.peers.spark(job, source),
        }
        for name, package in limit.items():
            contenders[name] = without_hadoop(
                job, package, partial(self.inputs.on_disk, source, self.folder)
            )
        return self.race(contenders, unchecked=limit)

    def plain(self) -> Races:
        source = self.inputs.corpus()
        contenders = {
            OURS: ours("plain_wordcount.py", source),
            "Java": self.peers.java("wordcount", source),
        }
        yield "A plain word count", self.race(contenders)
        contenders = {
            OURS: ours("plain_index.py", source),
            "Java": self.peers.java("index", source),
        }
        contenders["as WebMapReduce functions"] = scripts("wmr_index.py", "wmr_index.py", source)
        yield "A plain index", self.race(contenders)

    def shapes(self) -> Races:
        for name, shape in SHAPES.items():
            yield f"Plain `{name}`", self.race(self._shape(name, shape.small_input(self.inputs)))

    def _shape(self, name: str, source: str) -> dict[str, Command]:
        if name not in SHAPES:
            return {OURS: ours(f"plain_{name}.py", source), "Java": self.peers.java(name, source)}
        java = self.peers.java(name, source, main="Shapes")
        return {OURS: ours(f"shapes/{name}.py", source), "Java": java}

    def large(self) -> Races:
        on_books = dict.fromkeys(["wordcount", "index"], Shape(Inputs.corpus, 1))
        for name, shape in (SHAPES | on_books).items():
            for files, layout in ((1, "one file"), (MANY_FILES, f"{MANY_FILES} files")):
                small = shape.small_input(self.inputs)
                source = self.inputs.repeated(small, shape.times, files, shape.header)
                size = size_in_words(self.hdfs.size(self.hdfs.absolute(source)))
                times = timing.race(self.hdfs, self.folder, 1, self._shape(name, source))
                self.hdfs.delete(self.hdfs.absolute(source))
                yield f"Large plain `{name}`, {size} in {layout}", times

    def gigabytes(self) -> Races:
        for job, times in {"hostcount": 100, "covid-spikes": 100, "index": 40}.items():
            if job == "index":
                source = self.inputs.corpus(times)
            else:
                small = self.inputs.records(job)
                header = next(sources.find(f"hdfs:{small}", self.hdfs)[0].open()).decode()
                source = self.inputs.repeated(small, times, 20, header * (job == "covid-spikes"))
            size = size_in_words(self.hdfs.size(self.hdfs.absolute(source)))
            # Java's index needs more than the usual quarter of the memory for its commonest words.
            java = self.peers.java(job, source, memory_percent=75 if job == "index" else 25)
            contenders = {OURS: ours(job, source), "Java": java}
            yield f"`{job}` on {size}", timing.race(self.hdfs, self.folder, 1, contenders)
            self.hdfs.delete(self.hdfs.absolute(source))

    def index(self) -> Races:
        yield "`index`", self._against_peers("index", self.inputs.corpus(), Polars="polars")

    def wordcount(self) -> Races:
        yield "`wordcount`", self._against_peers("wordcount", self.inputs.corpus(), DuckDB="duckdb")

    def streaming(self) -> Races:
        source, jar = self.inputs.corpus(), os.environ.get("APACHE_STREAMING_JAR")
        contenders = {
            OURS: scripts("streaming_count.py map", "streaming_count.py reduce", source),
            "our `mapred streaming`": self.peers.streaming(source, "hadoop-streaming.jar"),
            "Apache's Streaming": self.peers.streaming(source, jar) if jar else None,
        }
        yield "A Streaming word count", self.race(contenders)

    def _join(self, times: int) -> Command:
        source = self.inputs.ratings(times)
        return ours("join.py", f"movies={source}/movies", f"--input=ratings={source}/ratings")

    def join(self) -> Races:
        contenders = {
            OURS: self._join(1),
            "PySpark": self.peers.spark("join", self.inputs.ratings()),
        }
        yield "A join of ratings", self.race(contenders)

    def pagerank(self) -> Races:
        script = [sys.executable, "-P", str(PEERS / "pagerank.py"), source := self.inputs.links()]
        contenders = {
            OURS: lambda out: [*script, out],
            "PySpark": self.peers.spark("pagerank", source),
        }
        yield "20 rounds of PageRank", self.race(contenders)

    def tables(self) -> Races:
        def partitioned(by: str, times: int = 1) -> Command:
            return ours("sales_table.py", self.inputs.orders_table(times), "--partition-by", by)

        spark = self.peers.spark("sales_table", self.inputs.orders_table())
        contenders = {OURS: partitioned("region"), "PySpark": spark}
        yield "Parquet to 20 partitions", self.race(contenders, answer=timing.digest_of_table)
        larger = {OURS: partitioned("region", 10), "a tenth, to 1,000": partitioned("shop")}
        yield "The same on ten times the rows", self.race(larger, unchecked=larger)

    def first_use(self) -> Races:
        contenders = {
            OURS: fresh_clone(self.folder, "HEAD"),
            "0.1.0": fresh_clone(self.folder, "d4d52ea"),
        }
        yield (
            "First use, with the tools present",
            self.race(contenders, answer=lambda _, printed: printed),
        )

    def floor(self) -> Races:
        nothing = {OURS: ours("nothing.py", self.inputs.corpus())}
        yield "A mapper that does nothing", self.race(nothing, unchecked=nothing)

    def student(self) -> Races:
        source = self.inputs.corpus()
        contenders = {
            OURS: ours("student_index.py", source),
            "Java": self.peers.java("index", source),
        }
        contenders["plain Pydoop"] = self.peers.plain_pydoop(source)
        yield "An index that sorts a `set`", self.race(contenders)

    def small(self) -> Races:
        source = self.inputs.two_lines()
        submit = ours("index", source)
        yield (
            "`index` on two lines",
            self.race({OURS: submit, "Java": self.peers.java("index", source)}),
        )
        (lines := self.folder / "lines").write_bytes(TWO_LINES)
        trace = [*INVOKE, "trace", "--job", "index", "--input", str(lines)]
        yield "`trace` on two lines", self.race({OURS: lambda _: trace, "`submit`": submit}, [OURS])

    def grading(self) -> Races:
        (cases := self.folder / "cases").mkdir()
        for number in (1, 2, 3):
            (cases / f"{number}.txt").write_bytes(b"the whale and the sea\nthe ship\n" * number)
        solution = PEERS / "plain_wordcount.py"
        copies = [shutil.copy(solution, self.folder / f"s{number}.py") for number in range(100)]
        grade = [*INVOKE, "grade", *map(str, copies), f"--solution={solution}", f"--cases={cases}"]
        java = self.peers.java("wordcount", self.inputs.two_lines())
        twenty = " && ".join(shlex.join(java(f"{OUTPUT}/{number}")) for number in range(20))
        contenders: dict[str, Command] = {OURS: lambda _: grade}
        contenders["20 two-line Java jobs"] = lambda _: ["sh", "-c", twenty]

        def all_pass(_hdfs: Hdfs, printed: bytes) -> object:
            return printed.count(b"3/3 ") == len(copies)

        races = self.race(contenders, ["20 two-line Java jobs"], all_pass)
        yield "`grade`, 100 submissions on 3 cases", races

    def vocabulary(self) -> Races:
        source = self.inputs.wide_vocabulary()
        contenders = {OURS: ours("index", source), "Java": self.peers.java("index", source)}
        yield "`index`, wide vocabulary", self.race(contenders)

    def files(self) -> Races:
        many, two = self.inputs.small_books()
        contenders = {OURS: ours("index", many), "the same in two files": ours("index", two)}
        yield "`index` on 5,000 files", self.race(contenders)

    def upload(self) -> Races:
        many, ten = self.inputs.raw_books(1000), self.inputs.raw_books(10)
        script = f'"$0" fs -mkdir "$2"{LAB_LOOP}'

        def first_ten(hdfs: Hdfs, _printed: bytes) -> object:
            return tuple(hdfs.read(hdfs.absolute(f"{OUTPUT}/{n}.txt_gn")) for n in range(1, 11))

        contenders = {
            OURS: lambda out: [*INVOKE, "upload", many, "--to", out],
            "the lab's loop": lambda out: ["bash", "-c", script, self.peers.hadoop, ten, out],
        }
        times = self.race(contenders, answer=first_ten)
        counts = zip(times.items(), (1000, 10), strict=True)
        yield "Keying, a book", {name: t._replace(seconds=t.seconds / n) for (name, t), n in counts}

    def lookup(self) -> Races:
        timing.measure(ours("index", self.inputs.corpus())("index"), self.folder)
        scan = (
            f"{shlex.quote(self.peers.hadoop)} fs -cat 'index/part-*' | grep -P '^{RARE_WORD}\\t'"
        )

        def places(_hdfs: Hdfs, printed: bytes) -> object:
            if printed.startswith(RARE_WORD.encode()):
                return printed.partition(b"\t")[2].strip()
            return b", ".join(line.partition(b"\t")[0] for line in printed.splitlines())

        contenders = {
            OURS: lambda _: [*INVOKE, "lookup", RARE_WORD],
            "`hadoop fs -cat` and `grep`": lambda _: ["bash", "-c", scan],
        }
        yield "`lookup`, a rare word", self.race(contenders, answer=places)

    def analyses(self) -> Races:
        for job in ANALYSES:
            yield f"`{job}`", self._against_peers(job, self.inputs.records(job))

    def scale(self) -> Races:
        for job in ("index", *ANALYSES):
            make = self.inputs.corpus if job == "index" else partial(self.inputs.records, job)
            contenders = {OURS: ours(job, make(10)), "a tenth of it": ours(job, make(1))}
            yield f"`{job}` on ten times the input", self.race(contenders, unchecked=contenders)
            self.hdfs.delete(self.hdfs.absolute(make(10)))
        contenders = {OURS: self._join(10), "a tenth of it": self._join(1)}
        yield "The join on ten times the ratings", self.race(contenders, unchecked=contenders)

    def yarn(self) -> Races:
        source = self.inputs.corpus()
        self._warm_up("--engine", "yarn")
        contenders = {OURS: ours("index", source, "--engine", "yarn")}
        contenders["Java"] = self.peers.java("index", source, yarn=True)
        yield "`index` under YARN", self.race(contenders)


SUITES: dict[str, Callable[[Suites], Races]] = {
    name: method for name, method in vars(Suites).items() if not name.startswith("_")
}
