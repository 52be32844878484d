"""What is compared with what. In each race the first contender is the one being judged."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import timing
from benchmarks.contenders import INVOKE, Peers, ours
from benchmarks.inputs import TWO_LINES, Inputs
from benchmarks.timing import OUTPUT, Timing
from hdfs_tools.engines import Hadoop
from hdfs_tools.hdfs import Hdfs

Races = Iterator[tuple[str, dict[str, Timing]]]
OURS = "pydoop-jobs"
ANALYSES = ("hostcount", "covid-spikes", "donotcall")
RARE_WORD = "loomings"
LAB_LOOP = r"""
set -eo pipefail
for id in $(seq 10); do
  "$0" fs -cat "$1/$id.txt" | awk -v id=$id '{print id ":" NR "\t" $0}' |
    "$0" fs -put - "$2/$id.txt_gn"
done
"""


class Suites:
    def __init__(self, hadoop: Hadoop, books: Path, folder: Path, runs: int) -> None:
        self.hdfs, self.folder = hadoop.hdfs, folder
        self.inputs, self.peers = Inputs(hadoop.hdfs, books), Peers(hadoop, folder)
        self.race = partial(timing.race, hadoop.hdfs, folder, runs)
        self._warm_up()

    def _warm_up(self, *options: str) -> None:
        """First use builds and ships things. That is set-up, not the job."""
        timing.measure(ours("index", self.inputs.two_lines(), *options)(OUTPUT), self.folder)
        self.hdfs.delete(self.hdfs.absolute(OUTPUT))

    def _against_peers(self, job: str, source: str) -> dict[str, Timing]:
        java = None if job == "donotcall" else self.peers.java(job, source)
        return self.race(
            {OURS: ours(job, source), "Java": java, "PySpark": self.peers.spark(job, source)}
        )

    def index(self) -> Races:
        yield "`index`", self._against_peers("index", self.inputs.corpus())

    def wordcount(self) -> Races:
        yield "`wordcount`", self._against_peers("wordcount", self.inputs.corpus())

    def floor(self) -> Races:
        nothing = {OURS: ours("nothing.py", self.inputs.corpus())}
        yield "A mapper that does nothing", self.race(nothing, unchecked=nothing)

    def student(self) -> Races:
        source = self.inputs.corpus()
        contenders = {
            OURS: ours("student_index.py", source),
            "Java": self.peers.java("index", source),
        }
        contenders["ours, without `set`"] = ours("student_index_in_order.py", source)
        contenders["plain Pydoop"] = self.peers.plain_pydoop(source)
        yield "A student's index", self.race(contenders)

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

    def yarn(self) -> Races:
        source = self.inputs.corpus()
        self._warm_up("--engine", "yarn")
        contenders = {OURS: ours("index", source, "--engine", "yarn")}
        contenders["Java"] = self.peers.java("index", source, yarn=True)
        yield "`index` under YARN", self.race(contenders)


SUITES: dict[str, Callable[[Suites], Races]] = {
    name: method for name, method in vars(Suites).items() if not name.startswith("_")
}
