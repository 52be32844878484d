"""Defines `Job`, `Step`, `Setting` and `Scripts`, with which a user declares a job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, cast

from pydoop_jobs.formats.keys import encode
from pydoop_jobs.formats.printing import Printer, print_pair

if TYPE_CHECKING:
    import pyarrow as pa

    from pydoop_jobs.readers.base import Reader

# A Pydoop class, or anything else that makes one of its objects from a context.
Component = Callable[[Any], Any]
MAX_REDUCERS = 1000
COLUMN_TYPES = (str, int, float, bool, bytes, Decimal, date, datetime)


@dataclass(frozen=True, eq=False)
class Step:
    """One Hadoop job: a mapper, and perhaps a combiner and a reducer.

    The first step, and any step that names a `reader`, reads the job's input. Any other step maps
    the pairs of the step before it.

    Args:
        mapper: A `Mapper` class, or a dict of them by the name of an input.
        combiner: A `Reducer` class that Hadoop may run on a mapper's pairs any number of times.
        reducer: A `Reducer` class. With no reducer, the mapper's pairs are the step's output.
        partitioner: A `Partitioner` class, which chooses each key's reducer.
        sort_values: True to sort each key's values, or a function that gives what to sort them by.
        reducers: The number of reducers, or "auto" if any number will do. The default is one.
        join_files: Whether one mapper may be given several files. As on Hadoop, it sees only one.
        reader: A reader such as `Csv()`, or a dict of them by the name of an input.
        side: An earlier step, whose pairs become `context.side`.
        tidy_edited: A function that is given each pair that `--reduce-only` reads, and returns
            the pair or raises ValueError.

    Example:
        >>> from pydoop.mapreduce.api import Mapper
        >>> from pydoop_jobs import testing
        >>> class Length(Mapper):
        ...     def map(self, context):
        ...         context.emit(context.value, len(context.value))
        >>> testing.run(Step(Length), ["whale"]).pairs
        [('whale', 5)]
    """

    mapper: Component | Mapping[str, Component]
    _: KW_ONLY
    combiner: Component | None = None
    reducer: Component | None = None
    partitioner: Component | None = None
    sort_values: bool | Callable[[Any], Any] = False
    reducers: int | Literal["auto"] | None = None
    join_files: bool = False
    reader: "Reader | Mapping[str, Reader] | None" = None
    side: "Step | None" = None
    tidy_edited: Callable[[Any, Any], tuple[Any, Any]] | None = None

    def __post_init__(self) -> None:
        if self.reducers not in (None, "auto", *range(1, MAX_REDUCERS + 1)):
            raise ValueError(f'reducers={self.reducers!r}: it takes "auto", or 1 to {MAX_REDUCERS}')
        for reader in self.reader.values() if isinstance(self.reader, Mapping) else [self.reader]:
            if isinstance(reader, type):
                raise TypeError(f"a reader needs its parentheses: reader={reader.__name__}()")
        if isinstance(self.reader, Mapping) and (extra := self.reader.keys() - self.input_names):
            raise ValueError(f"the input {min(extra)!r} has a reader and no mapper")

    @property
    def input_names(self) -> list[str]:
        """Return the names of the step's inputs, or [] if one mapper reads all of the input."""
        by_name = [each for each in (self.mapper, self.reader) if isinstance(each, Mapping)]
        return list(by_name[0]) if by_name else []

    @property
    def mappers(self) -> list[Component]:
        """Return the step's mapper, or the mapper of each named input."""
        return list(self.mapper.values()) if isinstance(self.mapper, Mapping) else [self.mapper]

    def mapper_for(self, input_name: str | None) -> Component:
        return self.mapper[input_name or ""] if isinstance(self.mapper, Mapping) else self.mapper

    def reader_for(self, input_name: str | None) -> "Reader | None":
        return (
            self.reader.get(input_name or "") if isinstance(self.reader, Mapping) else self.reader
        )

    @property
    def shuffles(self) -> bool:
        """Return whether the step's pairs are grouped by key, so that it has reduce tasks."""
        return bool(self.reducer or self.combiner or self.partitioner or self.sort_values)


@dataclass(frozen=True)
class Setting:
    """A value that a user gives with `--set NAME=TEXT`, and a task reads in `context.settings`.

    Args:
        default: The value if the user gives none. Text is converted to this value's type.
        help: What the setting means, for messages.
        parse: A function that converts the text instead, and raises ValueError if it is bad.

    Example:
        >>> Setting(10, "how many words to keep").default
        10
    """

    default: Any
    help: str = ""
    parse: Callable[[str], Any] | None = None


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    """Return a parser for a `Setting` that takes a whole number in a range."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise ValueError(f"it takes a whole number from {lowest} to {highest:,}")
        return int(text)

    return parse


@dataclass(frozen=True)
class Scripts:
    """A job made of Streaming scripts, shell commands or WebMapReduce functions.

    Args:
        mapper: The mapper's file or command. The default passes each line on.
        reducer: The reducer's file or command. The default passes the sorted lines on.
        combiner: The combiner's file or command.
        style: "streaming", "wmr", "cs110" or "apache", where the files do not show it.
        sort: "text" or "numeric", for the order of the keys of WebMapReduce functions.

    Example:
        >>> from pydoop_jobs import testing
        >>> testing.run(Scripts("cat", "uniq"), ["b", "a", "b"]).text.split()
        ['a', 'b']
    """

    mapper: str | None = None
    reducer: str | None = None
    _: KW_ONLY
    combiner: str | None = None
    style: str | None = None
    sort: str | None = None


class Job:
    """One or more steps, with the job's settings and the form of its result.

    Args:
        *steps: The steps, in the order in which they run.
        settings: Each `Setting` that the job takes, by its name.
        columns: Names for the fields of the result's keys and values, where no dict names them.
            As a dict it gives their types in a table too: Python's, Arrow's, or None for any.
        chart: A function that draws the result's lines on a Matplotlib figure, for `--plot`.
        preview: The number of lines that `submit` shows, or None for all.
        printer: A function that makes a line of the result from a key and a value.
        encode_key: A function that gives the bytes by which a key is sorted.

    Raises:
        TypeError, ValueError: If the steps or the columns do not make a job.

    Example:
        >>> from pydoop_jobs.jobs.wordcount import job as counting
        >>> Job(*counting.steps, columns=["word", "count"]).columns
        ['word', 'count']
    """

    def __init__(
        self,
        *steps: Step,
        settings: Mapping[str, Setting] | None = None,
        columns: "Sequence[str] | Mapping[str, Any] | pa.Schema" = (),
        chart: Callable[[Iterable[str], Any], None] | None = None,
        preview: int | None = 10,
        printer: Printer = print_pair,
        encode_key: Callable[[Any], bytes] = encode,
    ) -> None:
        if not steps or not all(isinstance(step, Step) for step in steps):
            raise TypeError("a job is Job(Step(mapper, reducer=...), ...)")
        for number, step in enumerate(steps):
            if step.side and step.side not in steps[:number]:
                raise ValueError(f"the side input of step {number + 1} is not an earlier step")
        self.steps = steps
        self.settings = dict(settings or {})
        if hasattr(columns, "field"):  # Arrow is slow to import, and most jobs never need it.
            columns = {field.name: field.type for field in cast("pa.Schema", columns)}
        self.columns = [columns] if isinstance(columns, str) else list(columns)
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("Job(columns=...) has a name twice")
        self.column_types = dict(columns) if isinstance(columns, Mapping) else {}
        for name, kind in list(self.column_types.items()):
            if kind is None:
                del self.column_types[name]
            elif kind not in COLUMN_TYPES and not type(kind).__module__.startswith("pyarrow"):
                names = ", ".join(each.__name__ for each in COLUMN_TYPES)
                raise TypeError(f"the column {name} is {kind!r}: give {names} or a type of Arrow's")
        self.chart = chart
        self.preview = preview
        self.printer = printer
        self.encode_key = encode_key

    @property
    def input_names(self) -> list[str]:
        """Return the names of the inputs of all the job's steps, each once."""
        return list(dict.fromkeys(name for step in self.steps for name in step.input_names))

    @property
    def built_in_chart(self) -> str | None:
        """Return the name of the job's chart, or None unless that is one of this package's."""
        is_ours = getattr(self.chart, "__module__", "").startswith("pydoop_jobs.")
        return self.chart.__name__ if self.chart and is_ours else None

    def reads_input(self, number: int) -> bool:
        """Return whether a step reads the job's input, and not the pairs of the step before it."""
        step = self.steps[number]
        return number == 0 or step.reader is not None or bool(step.input_names)

    def reader(self, number: int, input_name: str | None = None) -> "Reader":
        """Return the reader of the step with that index: the one it names, or else the default."""
        from pydoop_jobs.readers.numbered import NumberedLines
        from pydoop_jobs.readers.pairs import StepPairs

        named = self.steps[number].reader_for(input_name)
        return named or (NumberedLines() if self.reads_input(number) else StepPairs())
