"""The limit: engines with no Hadoop, on local files. Arguments: JOB FOLDER OUTPUT."""

import sys

SPACE = r"\s\p{Z}\x1c-\x1f\x85"


def wordcount(folder: str, output: str) -> None:
    import duckdb

    options = {"header": False, "sep": "\x01", "quotechar": "", "escapechar": ""}
    lines = duckdb.read_csv(f"{folder}/*", names=["line"], **options)
    tokens = lines.select("unnest(string_split(line[strpos(line, chr(9)) + 1:], ' ')) AS token")
    counts = tokens.filter("token != ''").aggregate("token, count(*)").order("token")
    counts.write_csv(output, sep="\t", header=False)


def index(folder: str, output: str) -> None:
    import polars as pl

    lines = pl.scan_csv(
        f"{folder}/*", has_header=False, separator="\x01", quote_char=None, new_columns=["line"]
    )
    fields = pl.col("line").str.splitn("\t", 2).struct
    edge = r"[\p{L}\p{N}\p{M}]"
    words = (
        fields[1]
        .str.to_lowercase()
        .str.replace_all("--|—", " ")
        .str.extract_all(rf"{edge}(?:[^{SPACE}]*{edge})?")
    )
    places = lines.select(key=fields[0], word=words).explode("word").drop_nulls().group_by("word")
    listed = places.agg(pl.col("key").unique(maintain_order=True).str.join(", ")).sort("word")
    listed.sink_csv(output, separator="\t", include_header=False, quote_style="never")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
