"""The workbench, in a real Chromium."""

import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import sys
import textwrap
import threading
from pathlib import Path

import psutil
import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from pydoop_jobs.report import code
from pydoop_jobs.web.starters import starters
from tests.support import CHECKOUT, finish, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=30_000)
HOSTILE = "<img/src=x/onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def address(user):
    server = user.start("web", "--no-browser")
    lines = iter(server.stderr.readline, b"")
    yield next(line.split()[-1].decode() for line in lines if b"http://" in line)
    server.send_signal(signal.SIGTERM)
    assert "Traceback" not in finish(server).stderr


@pytest.fixture
def page(browser, address):
    with browser.new_context(viewport={"width": 1366, "height": 680}) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", trouble.append)
        page.answers = []  # To the questions that a test expects.
        page.leaving = []  # The browser's questions before it goes.

        def answer(dialog):
            if dialog.type == "beforeunload":
                page.leaving.append(dialog.accept())
            else:
                dialog.accept(page.answers.pop()) if page.answers else trouble.append(dialog)

        page.on("dialog", answer)
        page.on("console", lambda it: "Content Security" in it.text and trouble.append(it.text))
        page.on("request", lambda sent: sent.url.startswith(address) or trouble.append(sent.url))
        page.goto(address)
        yield page
        assert not trouble


def shoot(page, name):
    """For a person to look at, if WORKBENCH_SCREENSHOTS names a folder."""
    for scheme in ("dark", "light") if (folder := os.environ.get("WORKBENCH_SCREENSHOTS")) else ():
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(200)
        page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def create(page, starter, name="mine"):
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_label("Name", exact=True).fill(name)
    page.locator(f"[value={starter}]").check()
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".code .ace_line").first).to_be_visible()


def press(page, button, state):
    page.get_by_role("button", name=button).first.click()
    expect(page.locator("#state")).to_have_text(state)


def submit(page):
    press(page, "Submit", "Done")
    page.get_by_role("link", name="The result").click()


def editor(page, name):
    return page.locator(f"[data-name='{name}'] .editor")


def text_in(page, name):
    return editor(page, name).evaluate("box => box.env.editor.getValue()")


def write(page, name, text):
    editor(page, name).click()
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(text)


def upload(page, label, name, text):
    sent = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label(f"{label}: upload").set_input_files(sent)


def rows(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


@pytest.mark.quick
def test_an_index_from_its_functions_to_a_download(page, user):
    create(page, "functions", "my_index")
    write(page, "my_index/input.txt", "")
    page.keyboard.type("7:1")
    for keys in ("Tab", "a b", "Enter", "7:2", "Tab", "c", "Enter", "8:1", "Tab", "b"):
        (page.keyboard.press if keys in ("Tab", "Enter") else page.keyboard.type)(keys)
    press(page, "Test", "Tested without Hadoop")
    assert (user.folder / "my_index/input.txt").read_text() == "7:1\ta b\n7:2\tc\n8:1\tb"
    page.locator(".reduce button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    way = ["7:1 a b", "8:1 b", "b 7:1", "b 8:1", "b ['7:1', '8:1']", "b 7:1, 8:1"]
    assert rows(page, "[aria-pressed=true]") == way
    shoot(page, "functions")
    submit(page)
    expect(page.locator("h1")).to_contain_text("my_index, 20")
    expect(page.locator("table.data tbody tr")).to_have_count(3)
    expect(page.locator("#chart")).to_have_count(0)
    expect(page.locator(".pj-report")).to_contain_text("Map output records")
    with page.expect_download() as download:
        page.get_by_role("link", name=".txt").click()
    assert download.value.path().read_text() == "a\t7:1\nb\t7:1, 8:1\nc\t7:2\n"


def test_every_example_passes_its_test_when_it_is_opened_again(page, user):
    for name in starters():
        create(page, name, name)
        page.get_by_role("link", name="Jobs", exact=True).click()
        page.locator(f"li a[href*='job={name}/']").click()
        press(page, "Test", re.compile("Tested|Failed|not work"))
        assert rows(page, ".step:last-child .stage:last-child button"), rows(page, "#output")
        assert page.locator(".typed").is_visible() != bool(rows(page, "#inputs li"))
        assert not starters()[name].flags or rows(page, "#inputs li")
        assert not any("map_block" in x.read_text() for x in user.folder.glob(f"{name}/*.py"))
        if name == "wordcount":
            page.locator(".combine button").last.click()
            shoot(page, "test")
    page.get_by_role("link", name="Jobs", exact=True).click()
    shoot(page, "jobs")


def test_k_means_converges(page, user):
    create(page, "k-means")
    shoot(page, "editor")
    assert len(rows(page, ".code .ace_line")) > 30
    press(page, "Submit", "Done")
    loop = [CHECKOUT / "examples/k_means.py", CHECKOUT / "examples/data/points.csv"]
    assert user.invoke(*loop, command=[sys.executable]).stdout.strip() in page.inner_text("#output")
    page.get_by_role("link", name="The result").click()
    expect(page.locator("table.data tbody tr")).to_have_count(2)


def test_typing_goes_on_through_a_failure_and_a_submit(page, user):
    create(page, "functions")
    code = "def mapper(key, value):\n    1 / 0\n# "
    write(page, "mine/mapper.py", code)
    page.keyboard.press("Control+Enter")
    expect(
        page.locator(".ace_gutter-cell:has(.ace_error), .ace_gutter-cell.ace_error")
    ).to_have_text("2")
    shoot(page, "marked")
    page.keyboard.type("more")
    assert text_in(page, "mine/mapper.py") == code + "more"
    page.keyboard.press("Control+a")
    page.keyboard.press("Tab")
    assert text_in(page, "mine/mapper.py") == textwrap.indent(code + "more", "    ")
    page.keyboard.press("Control+z")
    assert text_in(page, "mine/mapper.py") == code + "more"
    page.keyboard.press("Control+f")
    expect(page.locator(".ace_search")).to_be_visible()

    create(page, "classes", "second")
    page.get_by_role("button", name="Submit").click()
    editor(page, "second/second.py").click()
    page.keyboard.press("Control+End")
    expect(page.get_by_role("link", name="The result")).to_be_visible()
    page.keyboard.type("context.incr", delay=30)
    expect(page.locator(".ace_autocomplete")).to_contain_text("increment_counter")
    page.keyboard.press("Enter")
    assert text_in(page, "second/second.py").endswith("\ncontext.increment_counter")


def test_nothing_is_lost_to_a_reload_or_to_another_editor(page, user):
    create(page, "classes")
    file = user.folder / (name := "mine/mine.py")
    with page.expect_response("**/options?*"):
        page.get_by_label("Reducers").fill("3")
    write(page, name, "# first\n")
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_role("link", name=name).click()
    expect(page.get_by_label("Reducers")).to_have_value("3")
    assert file.read_text() == "# first\n" and not page.leaving

    file.write_text("# theirs\n")
    write(page, name, "# second\n")
    expect(page.locator(".code .conflict pre")).to_have_text("# theirs")
    assert text_in(page, name) == "# second\n"
    shoot(page, "conflict")
    assert file.read_text() == "# theirs\n"
    page.get_by_role("button", name="Replace it").click()
    expect(page.locator(".code .saved")).to_have_text("Saved")
    assert file.read_text() == "# second\n"
    assert [kept.read_text() for kept in user.folder.glob(".deleted/*/*.py")] == ["# theirs\n"]

    file.write_text("# theirs again\n")
    press(page, "Test", "That did not work")
    page.get_by_role("button", name="Load that").click()
    expect(editor(page, name)).to_contain_text("# theirs again")
    expect(page.locator(".code .saved")).to_have_text("Saved")
    page.reload()
    page.get_by_label("Undo: Not saved").click()
    expect(editor(page, name)).to_contain_text("# second")

    write(page, name, "# last\n")
    with page.expect_event("close"):
        page.close(run_before_unload=True)
    wait_until(lambda: file.read_text() == "# last\n")


def test_text_can_be_had_back_when_the_workbench_has_stopped(page):
    create(page, "classes")
    page.route("**/file?*", lambda route: route.abort())
    write(page, "mine/mine.py", "# precious")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download my text").click()
    assert download.value.path().read_text() == "# precious"
    page.reload()
    assert page.leaving


def test_a_tab_follows_a_job_that_another_has_renamed_or_started(page, user):
    create(page, "classes")
    other = page.context.new_page()
    other.on("dialog", lambda dialog: dialog.accept("story"))
    other.goto(page.url.partition("edit?")[0])
    other.get_by_label("Rename mine").click()
    expect(other.get_by_label("Rename story")).to_be_visible()
    other.get_by_label("Name", exact=True).fill("mine")
    other.get_by_role("button", name="Create").dblclick()
    expect(other.locator(".code .ace_line").first).to_be_visible()
    write(page, "mine/mine.py", "while True: pass")
    expect(page.locator(".code .saved")).to_have_text("Saved")
    assert (user.folder / "story/story.py").read_text() == "while True: pass"
    assert "Mapper" in (user.folder / "mine/mine.py").read_text()
    other.goto(other.url.replace("mine", "story"))
    with page.expect_response("**/run/trace?*"):
        press(page, "Test", "Running…")
    press(other, "Test", "Running…")
    expect(other.locator("#output")).to_contain_text("trace")
    other.locator("#stop").click()
    expect(page.locator("#state")).to_have_text("Stopped")


@pytest.mark.parametrize("starter", ["functions", "scripts"])
def test_a_job_is_a_folder_with_helpers(page, user, starter):
    create(page, starter, "words")
    page.answers.append("helper.py")
    page.get_by_role("button", name="New file").click()
    write(page, "words/helper.py", "# A helper\n1 / 0\n")
    write(page, "words/mapper.py", "import helper\n" + text_in(page, "words/mapper.py"))
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.locator("li a")).to_have_text(["words/mapper.py"])
    page.answers.append("story")
    page.get_by_label("Rename words").click()
    page.get_by_role("link", name="story/mapper.py").click()
    press(page, "Test", "Failed")
    assert '"story/helper.py", line 2' in page.inner_text("#output")
    page.get_by_role("link", name="helper.py, line 2").click()
    expect(page.locator("[data-name='story/helper.py'] .faulty")).to_have_count(1)
    page.answers.append("")
    page.get_by_label("Delete helper.py").click()
    page.get_by_label("Undo: Deleted story/helper.py").click()
    expect(page.get_by_label("Open helper.py")).to_be_visible()
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.answers.append("")
    page.get_by_label("Delete story", exact=True).click()
    undo = page.get_by_label("Undo: Deleted story", exact=True)
    expect(undo).to_be_visible()
    assert not (user.folder / "story").exists()
    undo.click()
    expect(page.locator("li a")).to_have_text(["story/mapper.py"])
    assert (user.folder / "story/helper.py").read_text() == "# A helper\n1 / 0\n"


def test_a_beginners_slips_are_named(page):
    create(page, "functions")
    for slip in ("def reduser(key, iter):\n    Wmr.emit(key, 1)", "def reducer(key):\n    pass"):
        write(page, "mine/reducer.py", f"# The reducer\n{slip}")
        press(page, "Test", "Failed")
        expect(page.locator("#output")).to_contain_text("reducer.py, line 2")
        expect(page.locator("[data-name='mine/reducer.py'] .faulty")).to_have_count(1)
    write(page, "mine/reducer.py", "def reducer(key, iter):\n    pass")
    press(page, "Test", "Tested without Hadoop")
    expect(page.locator("#output")).to_contain_text("5 keys, and emitted nothing")
    write(page, "mine/reducer.py", "def reducer(key, iter)\n    Wmr.emit(key, 1)")
    press(page, "Submit", "Failed")
    expect(page.get_by_role("link", name="Its report")).to_be_visible()
    page.get_by_label("Reducers").fill("two")
    press(page, "Test", "That did not work")
    expect(page.locator("#output")).to_have_text(re.compile("^Reducers takes a number"))
    page.get_by_role("link", name="Results").click()
    expect(page.locator("#failed tr").nth(1)).to_contain_text("SyntaxError")
    page.locator("#failed a").first.click()
    expect(page.locator(".pj-report pre").first).to_contain_text("SyntaxError")


def test_tuple_keys_are_searched_and_compared_whole(page, user):
    job = user.job("""
        class Pairs(Mapper):
            def map(self, context):
                context.emit(tuple(context.value.split()), 1)

        job = Job(Step(Pairs), columns=["first", "second", "count"])
    """)
    user.write("my_notes.py", "KEY = 'private'")
    (a, b, c), home = (f"{user.own}/{name}" for name in "abc"), page.url

    def submit_on(text, output, *more):
        source = ["--input", user.write("in.txt", text), "--output", output, "--overwrite"]
        user.invoke("submit", "--job", job, *source, *more)

    submit_on("the dog\nthe cat\na north\n", a)
    submit_on("the dog\nthe cat\na north\n", b, "--format", "csv", "--partition-by", "second")
    submit_on("the cow\nthe cat\na north\n", c)
    assert user.invoke("show", b, "--key", "north").stdout == "a\tnorth\t1\n"
    assert "same rows, in another order" in user.invoke("diff", a, b, check=False).stdout
    page.goto(f"{home}result?path={a}&key=NORT&inside=on")
    expect(page.locator("table.data tbody tr")).to_have_count(1)
    assert "class Pairs" in page.content() and "private" not in page.content()
    page.goto(f"{home}diff?path={b}&path={a}")
    expect(page.locator("h1")).to_contain_text("same rows, in another order")
    page.goto(f"{home}diff?path={c}&path={a}")
    assert rows(page, "tbody tr") == ["the cow no such line 1", "the dog 1 no such line"]
    page.goto(f"{home}result?path={c}")
    submit_on("x y\n", c)
    page.answers.append("")
    page.get_by_label("Remove this result").click()
    expect(page.locator("main")).to_contain_text("has been replaced")
    assert user.invoke("show", c).stdout == "x\ty\t1\n"


@pytest.mark.unit
def test_an_older_result_shows_only_its_jobs_code():
    folder = {"job.py": "import a", "a.py": "from b import x", "b.py": "", "my_notes.py": ""}
    assert list(code.of_older_result("job (map-only)", folder)) == ["job.py", "a.py", "b.py"]
    assert not code.of_older_result("renamed", folder)


def test_a_run_has_the_input_and_the_options_that_the_page_showed(page, user):
    create(page, "classes")
    slow = f"import os, time\nwhile not os.path.exists('{user.folder}/go'): time.sleep(0.1)\n"
    write(page, "mine/mine.py", slow + text_in(page, "mine/mine.py"))
    write(page, "mine/input.txt", "old")
    with page.expect_response("**/run/submit?*"):
        press(page, "Submit", "Running…")
    write(page, "mine/input.txt", "half typed")
    while (user.folder / "mine/input.txt").read_text() != "half typed":
        page.wait_for_timeout(50)
    user.write("go", "")
    expect(page.locator("#state")).to_have_text("Done")
    assert "3\t1" in page.inner_text("#output")

    theirs = user.folder / user.write("mine/mine.workbench.json", '{"reducers": "2"}')
    press(page, "Test", "That did not work")
    assert "changed elsewhere" in page.inner_text("#output") and '"2"' in theirs.read_text()


def test_every_job_is_listed_and_can_be_renamed_and_deleted(page, user):
    for number in range(600):
        user.write(f"a/{number}.txt", "")
    for name in ("test_1", "latest_count", "my_reducer", "mapper"):
        create(page, "classes", name)
    press(page, "Test", "Tested without Hadoop")
    create(page, "functions", "zoo")
    for name in ("top.py", "test_top.py", "map1.py", "reduce1.py"):
        user.write(name, "# mine")
    page.get_by_role("link", name="Jobs", exact=True).click()
    for verb, name, answer in (
        ("Rename", "zoo", "park"),
        ("Rename", "test_1", "one"),
        ("Rename", "map1", "first"),
        ("Delete", "top", ""),
        ("Delete", "latest_count", ""),
    ):
        page.answers.append(answer)
        page.get_by_label(f"{verb} {name}", exact=True).click()
        expect(page.get_by_label(f"{verb} {name}", exact=True)).to_have_count(0)
    assert rows(page, "li a") == [
        *("first_mapper.py", "mapper/mapper.py", "my_reducer/my_reducer.py"),
        *("one/one.py", "park/mapper.py", "test_top.py"),
    ]
    assert [file.read_text() for file in user.folder.glob(".deleted/*/top.py")] == ["# mine"]


@pytest.mark.parametrize("button", ["Test", "Submit"])
def test_an_error_is_marked_and_a_loop_can_be_stopped_from_any_page(page, user, button):
    create(page, "functions")
    name = "mine/mapper.py"
    write(page, name, f"def mapper(key, value):\n    pass\n    raise KeyError({HOSTILE!r})\n")
    press(page, button, "Failed")
    expect(page.locator(".faulty")).to_have_count(1)
    expect(page.locator("#output")).to_contain_text(HOSTILE)
    shoot(page, f"failed-{button}")

    mark = user.folder / "pid"
    lines = [f"open({str(mark)!r}, 'a').write(str(os.getpid()) + ' ')", "while True: pass"]
    write(page, name, "import os\ndef mapper(key, value):\n" + "".join(f"    {x}\n" for x in lines))
    page.get_by_role("button", name=button).dblclick()
    while not (mark.exists() and mark.read_text()):
        page.wait_for_timeout(50)
    page.reload()
    expect(page.locator("#state")).to_have_text("Running…")
    page.get_by_role("link", name="Jobs", exact=True).click()
    (looping,) = map(psutil.Process, map(int, mark.read_text().split()))
    page.get_by_role("button", name="Cancel").click()
    looping.wait(20)
    expect(page.locator("#running")).to_be_empty()


def test_each_failed_run_keeps_its_report(page, user):
    for name in ("first", "second"):
        source = f"class M(Mapper):\n    def map(self, context):\n        {name}_mistake"
        user.refusal("submit", "--job", user.job(source, f"{name}_{user.own}.py"))
    page.get_by_role("link", name="Results").click()
    expect(page.locator("#failed tr").nth(1)).to_contain_text("NameError: name 'second_mistake'")
    shoot(page, "results")
    page.get_by_role("link", name=f"first_{user.own}").click()
    expect(page.locator(".pj-report pre").first).to_contain_text("'first_mistake' is not defined")
    shoot(page, "failure")


def test_named_inputs_get_pickers_and_uploads_add_up(page, user):
    create(page, "classes")
    write(page, "mine/mine.py", (CHECKOUT / "examples/reduce_side_join.py").read_text())
    press(page, "Test", "Choose the input")
    expect(page.locator("#output")).to_contain_text("choose a file for each")
    upload(page, "Input “movies”", "m.csv", "movieId,title\n1,Wrong\n")
    for name, rating in (("r1.csv", 2), ("r2.csv", 4)):
        upload(page, "Input “ratings”", name, f"userId,movieId,rating\n1,1,{rating}\n")
        expect(page.locator("#inputs")).to_contain_text(f"{name}×")
    page.answers.append("")
    held = []
    page.route("**/upload?*", lambda route: held.append(route))
    upload(page, "Input “movies”", "m.csv", "movieId,title\n1,Right\n")
    expect(page.locator("#uploading progress")).to_be_visible()
    press(page, "Test", "Running…")
    shoot(page, "named")
    held[0].continue_()
    expect(page.locator(".stage.reduce button")).to_have_text(re.compile("Right 3"))

    write(page, "mine/mine.py", text_in(page, "mine/mine.py").replace('"movies"', '"films"'))
    press(page, "Test", "Tested without Hadoop")
    expect(page.get_by_label("Input “films”: upload")).to_be_attached()
    expect(page.locator("#state")).to_have_text("Tested without Hadoop")

    for verb, name, answer in (("Rename", "r2.csv", "r3.csv"), ("Delete", "r1.csv", "")):
        page.answers.append(answer)
        page.get_by_label(f"{verb} {name}").click()
        expect(page.get_by_label(f"{verb} {name}")).to_have_count(0)
    page.reload()
    expect(page.locator("#inputs li span")).to_have_text(["m.csv", "r3.csv"])


def test_results_are_explored_compared_used_again_and_removed_and_stay_text(page, user):
    create(page, "wordcount", "counting")
    long = "z" * 900
    text = " ".join(f"w{number}" for number in range(70)) + f" w1 {HOSTILE} {long} 鲸鱼 鲸鱼 鲸鱼\n"
    page.get_by_label("Files or results").check()
    upload(page, "Input", "<b>it's.txt", text)
    press(page, "Test", "Tested without Hadoop")
    expect(page.locator(".stage.reduce")).to_contain_text(HOSTILE)
    submit(page)
    expect(page.locator("table.data tbody tr")).to_have_count(50)
    assert rows(page, "table.data tr")[:2] == ["token count", f"{HOSTILE} 1"]
    assert rows(page, "#count") == ["73 lines"]
    assert page.evaluate("chart.decode().then(() => chart.naturalWidth)")
    shoot(page, "result")
    page.get_by_label("Page", exact=True).fill("9")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="page 2").click()
    expect(page.locator("table.data tbody tr")).to_have_count(23)
    page.get_by_role("button", name="Show the whole").click()
    expect(page.locator(".whole")).to_have_text([long, "1"])
    page.get_by_label("Key", exact=True).fill("W6")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Find keys").click()
    expect(page.locator("#count")).to_have_text("11 lines")
    path, label = page.inner_text("#path"), page.inner_text("h1")

    create(page, "identity", "again")
    page.get_by_label("Files or results").check()
    page.get_by_label("Input: choose").focus()
    page.get_by_label("Input: choose").select_option(label=label)
    press(page, "Test", "Tested without Hadoop")
    expect(page.locator(".stage.input")).to_contain_text("w1\t2")

    user.invoke("submit", "--job", "wordcount", "--input", user.write("b.txt", text + "w2 new\n"))
    page.get_by_role("link", name="Results").click()
    for number in (0, 1):
        page.get_by_role("checkbox").nth(number).check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_have_text("2 differences")
    assert rows(page, "tbody tr") == ["new no such line 1", "w2 1 2"]
    shoot(page, "diff")
    page.go_back()
    page.answers.append("")
    page.get_by_label(f"Remove {label}").click()
    expect(page.get_by_label(f"Remove {label}")).to_have_count(0)
    assert "no such result" in user.refusal("show", path)


def test_books_are_keyed_indexed_searched_browsed_and_removed(page, user):
    def key(state, **books):
        sent = [{"name": f"{n[1:]}.txt", "mimeType": "", "buffer": b} for n, b in books.items()]
        page.get_by_label("Books", exact=True).set_input_files(sent)
        press(page, "Upload and key", state)

    def search(query, found):
        page.get_by_label("Words").fill(query)
        page.keyboard.press("Enter")
        expect(page.locator("#found")).to_contain_text(found)

    page.get_by_role("link", name="Books").click()
    key("Done", b98765=b"Title: Zoo\nb <i> quagga </i>\nquagga b\n")
    press(page, "Index", "Done")
    key("Failed", b98765=b"another text\n", b98766=b"a quagga\n")
    expect(page.locator("#output")).to_contain_text("98765.txt differs")
    expect(page.locator("#found")).to_contain_text("lacks 98766.txt_gn")
    search("?!", "holds no word")
    search("okapi quagga", "Try fewer words")
    search("Quagga b", "2 lines hold")
    search('"Quagga b"', "1 line holds this phrase")
    assert rows(page, "table.data tr") == ["Zoo", "98765:3 quagga b"]
    assert rows(page, "mark") == ["quagga", "b"]
    shoot(page, "books")
    page.get_by_role("link", name="HDFS").click()
    shoot(page, "hdfs")
    page.get_by_role("link", name="98765.txt_gn").click()
    expect(page.locator("main")).to_contain_text("62 B in 1 block")
    expect(page.locator("pre")).to_contain_text("<i> quagga </i>")
    shoot(page, "file")
    page.get_by_role("link", name="Books").click()
    for name in ("98765.txt_gn", "98766.txt_gn"):
        page.answers.append("")
        page.get_by_label(f"Remove {name}").click()
        expect(page.get_by_label(f"Remove {name}")).to_have_count(0)
    search("quagga", "press Index")


def test_only_the_secret_opens_it_and_only_inside_the_folder(address, user, tmp_path_factory):
    origin, secret, _ = address.rsplit("/", 2)
    port = int(origin.rpartition(":")[2])
    listening = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN"]
    assert [each.ip for each in listening if each.port == port] == ["127.0.0.1"]
    assert not any(secret in str(each.info) for each in psutil.process_iter(["cmdline", "environ"]))
    for path in ("/", "/static/workbench.js", f"/{secret[:-1]}/", "/%C3%A9/"):
        assert urllib3.request("GET", origin + path).status == 403

    (outside := tmp_path_factory.mktemp("outside") / "x.py").write_text("private")
    (user.folder / "link.py").symlink_to(outside)
    user.job("")
    user.write("input.txt", "a")
    for name in (str(outside), os.path.relpath(outside, user.folder), "link.py"):
        edit = {"name": name, "text": "", "version": "", "overwrite": True}
        answers = [
            urllib3.request("GET", f"{address}edit", fields={"job": name}),
            urllib3.request("POST", f"{address}file", json=edit),
        ]
        for options in ({"inputs": {"": [name]}, "is_typed": False}, {"side_files": [name]}):
            user.write("job.workbench.json", json.dumps(options))
            answers.append(urllib3.request("POST", f"{address}run/trace?job=job.py"))
        for answer in answers:
            assert answer.status == 400 and b"outside the folder" in answer.data
    assert outside.read_text() == "private"
    user.write("a.txt", "a")
    for name, cause in (("a.txt", b"already in"), ("../a", b"has no /"), ("job.py", b"editor")):
        sent = {"file": (name, b"x")}
        assert cause in urllib3.request("POST", f"{address}upload?job=job.py", fields=sent).data
    large = {"Content-Length": str(257 << 20), "Content-Type": "multipart/form-data; boundary=x"}
    assert b"256 MiB" in urllib3.request("POST", f"{address}upload", headers=large).data


def test_another_site_in_the_same_browser_cannot_drive_it(browser, address, user):
    origin, heard = address.rsplit("/", 2)[0], []

    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            fields = "<input name=name value=planted><input name=starter value=classes>"
            self.wfile.write(f"<form method=post action={origin}/new>{fields}<button>".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        with browser.new_context() as context:
            (page := context.new_page()).goto(address)
            page.evaluate(f"location = 'http://127.0.0.1:{site.server_port}/'")
            page.wait_for_url(f"**:{site.server_port}/")
            page.get_by_role("button").click()
            expect(page.locator("body")).to_contain_text("Open the whole address")
        site.shutdown()
    assert heard and address.rsplit("/", 2)[1] not in "".join(heard)
    assert not (user.folder / "planted").exists()


def test_it_works_through_a_forwarded_port(browser, address):
    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def forward(listener):
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    port = int(re.search(r":(\d+)/", address)[1])
    with socket.create_server(("127.0.0.1", 0)) as listener, browser.new_context() as context:
        threading.Thread(target=forward, args=[listener], daemon=True).start()
        near = f"localhost:{listener.getsockname()[1]}"
        (page := context.new_page()).goto(address.replace(f"127.0.0.1:{port}", near))
        create(page, "scripts")
        press(page, "Test", "Tested without Hadoop")
        assert near in page.url
        page.locator(".reduce button", has_text="whale").click()
        assert rows(page, ".input [aria-pressed=true]") == ["7:1 the whale and the sea"]
