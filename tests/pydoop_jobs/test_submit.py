"""Inputs, outputs and the command line."""

import pytest

COUNT = ["--job", "wordcount"]


@pytest.mark.quick
def test_local_and_hdfs_inputs(user):
    user.write(f"{user.own}/1.txt", "here\n")
    user.put(f"{user.own}/2.txt", b"there\n")
    both = user.refusal("submit", *COUNT, "--input", user.own)
    assert f"file:{user.own} or hdfs:{user.own}" in both
    inputs = ["--input", f"file:{user.own}/*.txt", "--input", f"{user.own}/2*"]
    assert user.result(*COUNT, *inputs) == "here\t1\nthere\t1\n"
    assert "nowhere: no such file or folder" in user.refusal("submit", *COUNT, "--input", "nowhere")


def test_input_is_uploaded_again_only_when_it_changes(user):
    command = ["submit", *COUNT, "--input", user.write("1.txt", "old\n")]
    assert "Uploading" in user.invoke(*command).stderr
    assert "Uploading" not in user.invoke(*command).stderr
    user.write("1.txt", "new\n")
    assert user.invoke(*command).stdout == "new\t1\n"


@pytest.mark.quick
def test_a_result_is_replaced_only_when_asked_and_complete(user):
    output = ["--output", f"{user.own}/result"]
    user.invoke("submit", *COUNT, "--input", user.write("1.txt", "old\n"), *output)
    assert [n for n in user.names(output[1]) if n.startswith("part")] == ["part-r-00000"]
    new = ["submit", *COUNT, "--input", user.write("2.txt", "new\n"), *output]
    assert "--overwrite replaces it" in user.refusal(*new)
    user.refusal("submit", *COUNT, "--input", user.write("bad", b"\0"), *output, "--overwrite")
    assert user.read(f"{output[1]}/part-r-00000") == b"old\t1\n"
    user.invoke(*new, "--overwrite")
    assert user.read(f"{output[1]}/part-r-00000") == b"new\t1\n"
    assert user.names(user.own) == ["result"]
    again = user.refusal("submit", *COUNT, "--input", output[1], *output, "--overwrite")
    assert "is or holds the input" in again


def test_books_and_saved_files_are_not_overwritten(user):
    user.put(f"{user.own}/1.txt", b"a book\n")
    assert "never replaced" in user.refusal("submit", *COUNT, "--output", user.own, "--overwrite")
    mine = user.write("mine.txt", "mine\n")
    assert "mine.txt exists" in user.refusal("submit", *COUNT, "--save", mine)
    saving = ["--input", mine, "--save", mine, "--overwrite"]
    assert "is an input" in user.refusal("submit", *COUNT, *saving)
    assert (user.folder / mine).read_text() == "mine\n"
    job = user.write("own.py", "from pydoop_jobs.jobs.wordcount import job\n")
    for flag, code in (("--job", job), ("--mapper", user.write("own.sh", "cat\n"))):
        assert "job's code" in user.refusal("submit", flag, code, "--save", code, "--overwrite")


def test_a_job_file_as_notepad_saves_it(user):
    user.write("wide.py", "import sys\n".encode("utf-16"))
    for flag in ("--job", "--mapper"):
        assert "wide.py is saved as UTF-16" in user.refusal("submit", flag, "wide.py")
    user.write("count.py.txt", "")
    assert "Did you mean count.py.txt?" in user.refusal("submit", "--job", "count.py")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["submit", "--job", "index", "--input"], "--input: expected at least one"),
        (["submit", "--job", "index", "--set", "--overwrite"], "--set: expected at least one"),
        (["submit", "--job", "index", "results"], "unrecognized arguments: results"),
        (["submit", "--job", "indx"], "nor a built-in job. Did you mean index?"),
        (["submit", "--job", "donotcall", "--set", "qestion=1"], "Did you mean question?"),
        (["submit", "--job", "donotcall", "--set", "question=6"], "from 1 to 5"),
        (["submit", "--job", "index", "--reducers", "0"], "--reducers takes 1 to"),
        (["submit", "--job", "index", "--plot", "a.png"], "lines that end in a number"),
        (["submit", "--job", "index", "--save", "a.xlsx"], ".xlsx cannot be written"),
        (["submit", "--job", "index", "--engine", "spark"], "local, yarn, cluster"),
        (["sumbit"], "Did you mean submit?"),
    ],
)
def test_mistakes_on_the_command_line(user, arguments, message):
    assert message in user.refusal(*arguments)


def test_plain_invoke_reads_arguments_as_we_do(newcomer):
    from tests.support import CHECKOUT

    newcomer.folder = CHECKOUT
    assert "usage: invoke lookup" in newcomer.invoke("lookup", "--help", command=["invoke"]).stdout
    done = newcomer.invoke("submit", "--input", command=["invoke"], check=False)
    assert "expected at least one" in done.stderr


def test_help_runs_nothing_and_explains_every_flag(newcomer):
    from pydoop_jobs.commands import namespace

    newcomer.env["PYDOOP_JOBS_CACHE"] = str(newcomer.folder / "cache")
    listed = newcomer.invoke("--list").stdout
    for name in namespace.task_names:
        assert f"\n  {name} " in listed
        assert f"usage: invoke {name}" in newcomer.invoke(name, "--help").stdout
        assert all(argument.help for argument in namespace[name].get_arguments()), name
    assert not newcomer.home.exists()
    assert not list(newcomer.folder.iterdir())
