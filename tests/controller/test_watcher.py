"""Reloading, without a switch."""

import queue
import threading
import time

import pytest

from controller.watcher import PolicyFile


class EnoughError(Exception):
    pass


@pytest.mark.unit
def test_half_a_policy_is_not_loaded_while_its_writer_pauses(tmp_path, caplog):
    path = tmp_path / "policy.csv"
    first, second = (f"{n},00:00:00:00:00:0{n},00:00:00:00:00:09\n" for n in (1, 2))
    path.write_text("id,mac_0,mac_1\n" + first)
    policy, seen = PolicyFile(path), queue.Queue()

    def on_change(_program):
        seen.put(path.read_text())
        raise EnoughError

    def watch():
        with pytest.raises(EnoughError):
            policy.watch(on_change)

    threading.Thread(target=watch, daemon=True).start()
    with path.open("w") as file:
        print("id,mac_0,mac_1\n" + second, end="", file=file, flush=True)
        deadline = time.monotonic() + 60
        while "until" not in caplog.text and seen.empty() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert f"keeping the old policy until {path} is closed" in caplog.text
        assert seen.empty()
        file.write(first)
    assert seen.get(timeout=20).endswith(second + first)
