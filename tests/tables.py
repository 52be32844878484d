"""Draws Arrow tables, and writes and reads tables as a task and a client do, with no Hadoop."""

import io
import json
import math
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
from hypothesis import strategies as st

from pydoop_jobs.results.tables import SAVED_FORMATS
from pydoop_jobs.tables import file_formats, schemas
from pydoop_jobs.tables.stored import StoredTable
from pydoop_jobs.tables.writer import TableDesign, TableWriter
from pydoop_jobs.worker.table_part import TablePart

FORMATS = {
    "parquet": file_formats.Parquet(),
    "csv": file_formats.Csv(),
    "jsonl": file_formats.JsonLines(),
}
TEXT = st.text("ab ,;\"'=\\/%#\r\n\té😀01.", max_size=6) | st.sampled_from(["null", "NA", "1.0"])
MOMENTS = st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1))


def instants(zone):
    return MOMENTS.map(lambda moment: moment.replace(tzinfo=UTC).astimezone(zone))


def decimals(digits, scale):
    limit = 10**digits - 1
    return st.integers(-limit, limit).map(lambda number: Decimal(f"{number}e-{scale}"))


SCALARS = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
    pa.string(): TEXT,
    pa.large_string(): TEXT,
    pa.binary(): st.binary(max_size=4) | st.sampled_from([b"\\xff", b"\\x5c"]),
    pa.decimal128(10, 2): decimals(10, 2),
    pa.decimal128(38, 18): decimals(38, 18),
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.duration("us"): st.timedeltas(timedelta(-9999), timedelta(9999)),
    pa.timestamp("us"): MOMENTS,
    pa.timestamp("us", "UTC"): instants(UTC),
    pa.timestamp("us", "America/New_York"): instants(ZoneInfo("America/New_York")),
}
KEYS = [pa.string(), pa.int64(), pa.date32(), pa.bool_()]


def arrow_types(scalars):
    def containers(inner):
        fields = st.dictionaries(st.sampled_from("abc"), inner, min_size=1)
        maps = st.builds(pa.map_, st.sampled_from(KEYS), inner)
        return inner.map(pa.list_) | fields.map(pa.struct) | maps

    return st.recursive(st.sampled_from(scalars), containers, max_leaves=3)


def values(kind):
    if kind == pa.uuid():
        present = st.uuids()
    elif pa.types.is_map(kind):
        present = st.dictionaries(SCALARS[kind.key_type], values(kind.item_type), max_size=3)
    elif pa.types.is_list(kind):
        present = st.lists(values(kind.value_type), max_size=3)
    elif pa.types.is_struct(kind):
        present = st.fixed_dictionaries({field.name: values(field.type) for field in kind})
    else:
        present = SCALARS[kind]
    return st.one_of(present, present, st.none())


@st.composite
def tables(draw, scalars=tuple(SCALARS), whole_columns=()):
    """Gives a schema, and its rows as dicts. The column `n` numbers them."""
    kinds = draw(
        st.lists(
            arrow_types(scalars) | st.sampled_from([*scalars, *whole_columns]),
            min_size=1,
            max_size=3,
        )
    )
    columns = dict(zip("xyz", kinds, strict=False))
    row = st.fixed_dictionaries({name: values(kind) for name, kind in columns.items()})
    rows = [{"n": n} | each for n, each in enumerate(draw(st.lists(row, max_size=5)))]
    return pa.schema({"n": pa.int64(), **columns}), rows


def comparable(value):
    """Equal only for values of one class that are equal, where NaN is itself."""
    if isinstance(value, dict):
        return {comparable(name): comparable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, datetime):  # Python holds no hour that a zone has twice equal to UTC's.
        return datetime, value.astimezone(UTC) if value.tzinfo else value
    return type(value), "NaN" if isinstance(value, float) and math.isnan(value) else value


def saved(suffix, pairs, names=()):
    """What `--save` writes."""
    design = TableDesign(SAVED_FORMATS[suffix], names)
    TableWriter(design).add_pairs(pairs).write(file := io.BytesIO())
    return file.getvalue()


def as_arrow(pairs):
    return TableWriter(TableDesign(FORMATS["parquet"])).add_pairs(pairs).to_arrow()


def write_part(folder, design, batches):
    """Writes one task's files, and gives what the manifest would say of them."""
    part, files = TablePart(design, None, folder), defaultdict(bytearray)
    for pairs in filter(None, batches):
        for batch in design.encode(pairs):
            part.add(batch)
    metadata = part.close("m-00000", lambda name, data: files[name].extend(data))
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    if not metadata:
        return None
    [[found, paths]] = json.loads(json.dumps(metadata))
    schema = schemas.schema_as_text(pa.schema(design.layout(schemas.schema_from_text(found))))
    return StoredTable(design.format.name, design.partition_by, schema, paths, str(folder))


def read_back(folder, table):
    pairs = []
    for path in folder.rglob("part-*"):
        with path.open("rb") as file:
            pairs += [pair for batch in table.pairs_in(str(path), file) for pair in batch]
    return pairs
