"""Defines the commands that download and upload books, and that start and stop the sandbox."""

from collections.abc import Sequence

from invoke import Collection, Context, Exit, task

from hdfs_tools.console import counted, say
from hdfs_tools.errors import UserError

ENGINE_HELP = "local, yarn or cluster (default: cluster if HADOOP_CONF_DIR names one, else local)"
ENCODING_HELP = "the encoding of the files that are not UTF-8, such as cp1251"
LIBRARY_HELP = "the HDFS folder that holds group8/ and the like (default: /shared/gutenberg/all)"


@task(
    positional=["book"],
    iterable=["book"],
    help={
        "book": "a file or folder, here or in HDFS; group8/2701; or - for standard input",
        "to": "the folder for the keyed books (default: your HDFS home, or . with --local)",
        "id": "the book's ID, instead of the one in its name",
        "body_only": "drop Project Gutenberg's header and licence, and keep the line numbers",
        "local": "write to this machine's disk instead of HDFS",
        "overwrite": "replace a keyed book whose text has changed",
        "encoding": ENCODING_HELP,
        "library": LIBRARY_HELP,
        "engine": ENGINE_HELP,
    },
)
def upload(
    _: Context,
    book: Sequence[str],
    to: str | None = None,
    id: str | None = None,
    body_only: bool = False,
    local: bool = False,
    overwrite: bool = False,
    encoding: str | None = None,
    library: str | None = None,
    engine: str | None = None,
) -> None:
    """Key books with ID:line, and store each as ID.txt_gn. Also called insert_gn."""
    import contextlib

    from hdfs_tools import encodings, sources
    from hdfs_tools.engines import connect
    from hdfs_tools.gutenberg.destinations import HdfsDestination, LocalDestination
    from hdfs_tools.gutenberg.upload import Upload, find_books

    offline = local and sources.all_local(spec for spec in book if spec != "-")
    with contextlib.nullcontext() if offline else connect(engine) as hadoop:
        books = find_books(book, hadoop.hdfs if hadoop else None, library)
        destination = (
            HdfsDestination(hadoop.hdfs, to or ".")
            if hadoop and not local
            else LocalDestination(to or ".")
        )
        outcomes = Upload(destination, id, body_only, overwrite, encodings.checked(encoding)).run(
            books
        )
    others = [
        f", {outcomes[kind]:,} {kind}" for kind in ("unchanged", "left out") if outcomes[kind]
    ]
    say(f"{counted(outcomes['written'], 'book')} written to {destination.name}{''.join(others)}")
    if outcomes["left out"]:
        raise Exit(code=1)


@task(
    iterable=["books"],
    help={
        "books": "numbers such as 2701,1342; group8/2701 goes to the lab's path in HDFS",
        "to": "the local folder for numbered books",
        "from_": "take the book from this file instead of the mirror",
        "mirror": "the Project Gutenberg mirror (default: PYDOOP_JOBS_MIRROR, or PGLAF's)",
        "overwrite": "replace a book that differs",
        "library": LIBRARY_HELP,
        "engine": ENGINE_HELP,
    },
)
def download(
    _: Context,
    books: Sequence[str] = (),
    to: str = "books",
    from_: str | None = None,
    mirror: str | None = None,
    overwrite: bool = False,
    library: str | None = None,
    engine: str | None = None,
) -> None:
    """Get books from a Project Gutenberg mirror."""
    from hdfs_tools.gutenberg.download import download_books

    names = [name.strip() for listed in books for name in listed.split(",") if name.strip()]
    if not names or (from_ and len(names) > 1):
        raise UserError("name the books, as in --books 2701,1342; with --from, name one")
    if not download_books(names, to, from_, mirror, overwrite, library, engine):
        raise Exit(code=1)


@task(help={"yarn": "start YARN too"})
def start(_: Context, yarn: bool = False) -> None:
    """Start the sandbox. Any command that needs it does this itself."""
    from hdfs_tools.sandbox.daemons import Sandbox

    with Sandbox().in_use(yarn=yarn):
        print(Sandbox().describe())


@task
def stop(_: Context) -> None:
    """Stop the sandbox. Its files stay."""
    from hdfs_tools.sandbox.daemons import Sandbox

    Sandbox().stop()
    print(Sandbox().describe())


@task
def status(_: Context) -> None:
    """Say whether the sandbox is running, at which addresses, and where its files are."""
    from hdfs_tools.sandbox.daemons import Sandbox

    print(Sandbox().describe())


namespace = Collection(upload, download, Collection("sandbox", start, stop, status))
