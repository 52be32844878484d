"""Hadoop's own pages, in a browser, and what another site cannot do with them."""

import contextlib
import http.client
import os
import re
import shutil

import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from tests.support import User, listeners, wait_until


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    """One who has run a job on YARN, and has a file."""
    folder = tmp_path_factory.mktemp("pages")
    owner = User(folder / "home", folder)
    owner.shell("""
        start-all.sh
        echo private words | hdfs dfs -put - /diary.txt
        hadoop jar hadoop-mapreduce-examples.jar wordcount /diary.txt /counts
        until yarn application -list -appStates FINISHED | grep -q SUCCEEDED; do :; done
        yarn application -list -appStates FINISHED | grep -o 'http://.*' > link
        python -c "import sys, urllib3; print(urllib3.request('GET', input()).data)" <link >before
        mr-jobhistory-daemon.sh start historyserver  # Only now, and it must still know the job.
    """)
    owner.pages = dict(re.findall(r"(\w+) +(http:\S+)", owner.invoke("sandbox.status").stdout))
    yield owner
    owner.invoke("sandbox.stop")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_pages_in_a_browser(owner):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(owner.pages["NameNode"])
        expect(page.locator("body")).to_contain_text("Live Nodes")
        page.goto(f"{owner.pages['NameNode']}/explorer.html")
        page.get_by_text("diary.txt").click()
        page.get_by_text("Head the file").click()
        expect(page.locator("#file-info-preview-body")).to_have_value("private words\n")
        page.reload()
        page.get_by_title("Upload Files").click()
        page.set_input_files("#modal-upload-file-input", owner.folder / owner.write("up.txt", "up"))
        page.click("#modal-upload-file-button")
        expect(page.get_by_role("cell", name="up.txt")).to_be_visible()
        assert owner.read("/up.txt") == b"up"
        page.goto(f"{owner.pages['NameNode']}/logs/")
        expect(page.locator("body")).to_contain_text("hdfs.log")
        for address in (
            f"{owner.pages['ResourceManager']}/cluster/apps",
            owner.pages["JobHistoryServer"],
        ):
            page.goto(address)
            expect(page.locator("body")).to_contain_text("word count")
        page.get_by_role("link", name="job_").click()
        expect(page.locator("body")).to_contain_text("SUCCEEDED")


def test_the_history_server_tells_of_a_finished_job(owner):
    listed = owner.shell("yarn application -list -appStates FINISHED").stdout
    job = re.findall(r"application(_\d+_\d+)", listed)[-1]
    assert "Map input records=1" in owner.shell(f"mapred job -status job{job}").stdout
    assert "mapred --daemon start historyserver" in (owner.folder / "before").read_text()
    link = (owner.folder / "link").read_text().strip()
    assert "localhost:19888" not in link  # In these tests that port is taken.
    assert f"MapReduce Job job{job}" in urllib3.request("GET", link).data.decode()


def status_of(port, headers):
    """None from a port that does not serve HTTP."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", "/jmx", headers=headers)
        return connection.getresponse().status
    return None


def test_no_other_site_reaches_a_server_not_even_a_running_jobs(owner):
    owner.write("in", "a\n")
    submit = ["streaming", "-Dmapreduce.framework.name=yarn", "-input", "in", "-output", "slow"]
    owner.write("wait.sh", f"touch {owner.folder}/started; sleep 120")
    with owner.start(*submit, "-mapper", "wait.sh") as job:
        wait_until(lambda: os.path.exists(owner.folder / "started"))
        pids = map(owner.sandbox.pid, ("hdfs", "yarn", "history"))
        ports = {address.port for pid in pids for address in listeners(pid)}
        served = [port for port in ports if status_of(port, {}) == 200]
        foreign = [
            {"Host": "site.example"},
            {"Host": "localhost.site.example:80"},
            {"Origin": "http://site.example"},
            {"Origin": "http://localhost:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        ]
        statuses = {status_of(port, headers) for port in served for headers in foreign}
        job.terminate()
    # The NameNode, the DataNode's two, both managers, the history server and the job's master.
    assert len(served) == 7
    assert statuses == {403}
