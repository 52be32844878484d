"""The workbench, in a real Chromium."""

import contextlib
import http.server
import os
import re
import shutil
import signal
import socket
import threading
from pathlib import Path

import psutil
import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from pydoop_jobs.web.starters import starters
from tests.support import finish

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
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda sent: sent.url.startswith(address) or trouble.append(sent.url))
        page.goto(address)
        yield page
        assert not trouble


def shoot(page, name):
    """For a person to look at, if WORKBENCH_SCREENSHOTS names a folder."""
    for scheme in ("dark", "light") if (folder := os.environ.get("WORKBENCH_SCREENSHOTS")) else ():
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def create(page, starter, name="mine"):
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_label("Name", exact=True).fill(name)
    page.locator(f"[value={starter}]").check()
    page.get_by_role("button", name="Create").click()
    expect(page.locator(".numbers span").first).to_be_visible()


def press(page, button, state):
    page.get_by_role("button", name=button).click()
    expect(page.locator("#state")).to_have_text(state)


def rows(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def test_an_index_from_its_functions_to_a_download(page, user):
    shoot(page, "jobs")
    create(page, "functions")
    typed = page.get_by_label("mine/input.txt")
    typed.fill("")
    for keys in ("7:1", "Tab", "a b", "Enter", "7:2", "Tab", "c", "Enter", "8:1", "Tab", "b"):
        typed.press(keys) if keys in ("Tab", "Enter") else typed.press_sequentially(keys)
    press(page, "Test", "Tested without Hadoop")
    assert (user.folder / "mine/input.txt").read_text() == "7:1\ta b\n7:2\tc\n8:1\tb"
    page.locator(".reduce button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    way = ["7:1 a b", "8:1 b", "b 7:1", "b 8:1", "b ['7:1', '8:1']", "b 7:1, 8:1"]
    assert rows(page, "[aria-pressed=true]") == way
    shoot(page, "functions")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("table.data tr")).to_have_count(3)
    expect(page.locator("#no-chart")).to_be_visible()
    expect(page.locator(".pj-report")).to_contain_text("Map output records")
    with page.expect_download() as download:
        page.get_by_role("link", name=".txt").click()
    assert download.value.path().read_text() == "a\t7:1\nb\t7:1, 8:1\nc\t7:2\n"


def test_every_example_passes_its_test(page, user):
    for name in starters():
        create(page, name, name)
        page.get_by_role("button", name="Test").click()
        expect(page.locator("#state")).to_have_text(re.compile("Tested|Failed|not work"))
        assert rows(page, ".step:last-child .stage:last-child button"), rows(page, "#output")
        assert not any("map_block" in x.read_text() for x in user.folder.glob(f"{name}/*.py"))
        if name == "wordcount":
            page.locator(".combine button").last.click()
            shoot(page, "test")


def test_nothing_is_lost_to_a_reload_or_to_another_editor(page, user):
    create(page, "classes")
    file, code = user.folder / "mine/mine.py", page.get_by_label("mine/mine.py")
    code.fill("# first\n")
    page.get_by_label("Reducers").fill("3")
    page.reload()
    expect(page.locator(".code .saved")).to_have_text("Saved")
    expect(page.get_by_label("Reducers")).to_have_value("3")
    assert file.read_text() == "# first\n"

    file.write_text("# theirs\n")
    code.fill("# second\n")
    page.reload()
    expect(page.locator(".code .conflict")).to_be_visible()
    expect(code).to_have_value("# second\n")
    shoot(page, "conflict")
    assert file.read_text() == "# theirs\n"
    page.get_by_role("button", name="Replace it").click()
    expect(page.locator(".code .saved")).to_have_text("Saved")
    assert file.read_text() == "# second\n"

    file.write_text("# theirs again\n")
    press(page, "Test", "That did not work")
    page.get_by_role("button", name="Load that").click()
    expect(code).to_have_value("# theirs again\n")


@pytest.mark.parametrize("button", ["Test", "Submit"])
def test_an_error_points_at_its_line_and_a_loop_can_be_stopped(page, user, button):
    create(page, "functions")
    code = page.get_by_label("mine/mapper.py")
    code.fill(f"def mapper(key, value):\n    pass\n    raise KeyError({HOSTILE!r})\n")
    press(page, button, "Failed")
    expect(page.locator(".numbers mark")).to_have_text("3")
    expect(page.locator("#output")).to_contain_text(HOSTILE)
    shoot(page, f"failed-{button}")

    mark = user.folder / "pid"
    lines = [f"open({str(mark)!r}, 'w').write(str(os.getpid()))", "while True: pass"]
    code.fill("import os\ndef mapper(key, value):\n" + "".join(f"    {x}\n" for x in lines))
    press(page, button, "Running…")
    while not (mark.exists() and mark.read_text()):
        page.wait_for_timeout(50)
    looping = psutil.Process(int(mark.read_text()))
    page.reload()
    press(page, "Cancel", "Stopped")
    looping.wait(20)


def test_results_are_paged_compared_and_used_again_and_stay_text(page, user):
    create(page, "wordcount")
    text = " ".join(f"w{number}" for number in range(70)) + f" w1 {HOSTILE}\n"
    upload = {"name": "<b>it's.txt", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("Upload").set_input_files(upload)
    expect(page.get_by_label("Other input")).to_have_value(re.compile("<b>"))
    press(page, "Test", "Tested without Hadoop")
    expect(page.locator(".stage.reduce")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("table.data tr")).to_have_count(50)
    assert rows(page, "table.data tr")[0] == f"{HOSTILE} 1"
    assert page.evaluate("chart.decode().then(() => chart.naturalWidth)")
    shoot(page, "result")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("table.data tr")).to_have_count(21)
    first = page.locator("h1").inner_text()

    create(page, "identity", "again")
    page.get_by_label("Other input").focus()
    expect(page.locator(f"option[value='{first}']")).to_have_count(1)
    page.get_by_label("Other input").fill(first)
    press(page, "Test", "Tested without Hadoop")
    expect(page.locator(".stage.input")).to_contain_text("w1\t2")

    user.invoke("submit", "--job", "wordcount", "--input", user.write("b.txt", text + "w2\n"))
    page.get_by_role("link", name="Results").click()
    for number in (0, 1):
        page.get_by_role("checkbox").nth(number).check()
    shoot(page, "results")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("pre")).to_have_text("< w2\t1\n> w2\t2")
    shoot(page, "diff")


def test_books_are_keyed_indexed_searched_and_browsed(page, user):
    page.get_by_role("link", name="Books").click()
    book = {"name": "98765.txt", "mimeType": "text/plain", "buffer": b"a <i>quagga</i>\nquagga b\n"}
    page.get_by_label("Books").set_input_files(book)
    press(page, "Upload and key", "Done")
    expect(page.get_by_role("link", name="98765.txt_gn")).to_be_visible()
    page.get_by_role("button", name="Index").click()
    expect(page.get_by_role("link", name="The result")).to_be_visible()
    page.get_by_label("Words").fill("Quagga b")
    page.keyboard.press("Enter")
    expect(page.locator("table.data td")).to_have_text(["98765:2", "quagga b"])
    shoot(page, "books")
    page.get_by_role("link", name="HDFS").click()
    shoot(page, "hdfs")
    page.get_by_role("link", name="98765.txt_gn").click()
    expect(page.locator("main")).to_contain_text("41 B in 1 block")
    expect(page.locator("pre")).to_contain_text("<i>quagga</i>")
    shoot(page, "file")
    user.hdfs.delete(user.hdfs.absolute("98765.txt_gn"))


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
        for answer in (
            urllib3.request("GET", f"{address}edit", fields={"job": name}),
            urllib3.request("POST", f"{address}file", json=edit),
            urllib3.request("POST", f"{address}run/trace", json={"job": "job.py", "input": name}),
            urllib3.request("POST", f"{address}run/trace", json={"job": "job.py", "file": name}),
        ):
            assert answer.status == 400 and b"outside the folder" in answer.data
    assert outside.read_text() == "private"
    again = urllib3.request("POST", f"{address}upload", fields={"file": ("../job.py", b"x")})
    assert b"already in the folder" in again.data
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
