"""Runs Python in fresh network, mount and process namespaces.

No frame can leave them, no other switch or process is visible from them, and the kernel ends
everything in them when the first process ends. For anyone but root they lie in a user namespace,
which gives the rights to build a network there, and none outside.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...account import caller
from ...checkout import SetupError
from ..report.text import printable
from .blueprint import Blueprint

SYSTEM_PYTHON = "/usr/bin/python3"

# A file system in memory covers this folder, which hides the machine's switch database.
SCRATCH = Path("/var/lib/openvswitch")

_PROJECT = Path(__file__).parents[3]
_PATH = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"
_PACKAGES = {
    "mnexec": "mininet",
    "ovs-vswitchd": "openvswitch-switch",
    "tcpdump": "tcpdump",
    "ethtool": "ethtool",
    "ping": "iputils-ping",
    "ip": "iproute2",
    "ifconfig": "net-tools",
    "unshare": "util-linux",
    "setpriv": "util-linux",
    "prlimit": "util-linux",
    "sysctl": "procps",
    "bwrap": "bubblewrap",
}
_UNSHARE = (
    "unshare",
    "--net",
    "--mount",
    "--pid",
    "--ipc",
    "--uts",
    "--mount-proc",
    "--kill-child",
)
# Keep the user's ID. As the namespace's root, tcpdump would change to a user who is not there.
_AS_CURRENT_USER = ("--map-current-user", "--keep-caps")
_SECONDS_TO_LOAD = 60


def find_tool(name: str) -> str | None:
    """Return the path of one of the system's programs, which may lie outside the user's PATH."""
    return shutil.which(name, path=_PATH)


def require_tools(confines: bool = True) -> None:
    """Raise SetupError, naming the Debian packages to install, if the lab lacks a program.

    bubblewrap is required only if `confines` is true, which means that a student's code will run.
    """
    if sys.platform != "linux":
        raise SetupError("The lab needs Linux, as Mininet does.")
    tools = [tool for tool in _PACKAGES if confines or tool != "bwrap"]
    missing = dict.fromkeys(_PACKAGES[tool] for tool in tools if not find_tool(tool))
    if missing:
        raise SetupError(f"The lab needs more packages: sudo apt-get install {' '.join(missing)}")
    require_mininet()


@cache
def require_mininet() -> None:
    """Raise SetupError unless the system's Python can import Mininet."""
    trial = [SYSTEM_PYTHON, "-BIc", "import tomllib, mininet.net"]
    if not os.path.exists(SYSTEM_PYTHON) or subprocess.run(trial, capture_output=True).returncode:
        raise SetupError(
            f"The lab needs {SYSTEM_PYTHON} to be 3.11 or later, with Mininet's module, "
            "as on Debian 12 or Ubuntu 24.04 after: sudo apt-get install mininet"
        )


def load_blueprint(custom: str | None, topo: str | None) -> Blueprint:
    """Return a description of the network that the options --custom and --topo select.

    A --custom file is executed, in private namespaces if the machine allows them.
    """
    require_mininet()
    arguments = [
        "-m",
        "controller.lab.network.custom",
        json.dumps([custom and os.path.abspath(custom), topo]),
    ]
    is_isolated = custom and not _why_no_namespaces()
    try:
        done = subprocess.run(
            command(arguments) if is_isolated else [SYSTEM_PYTHON, "-BPs", *arguments],
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_SECONDS_TO_LOAD,
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"{custom} did not load in {_SECONDS_TO_LOAD} s.") from None
    if done.returncode or not done.stdout:
        raise SetupError(
            printable(done.stdout.strip())
            or f"Python exited while loading {custom}. Check that the file runs under Mininet."
        )
    blueprint = Blueprint.from_json(done.stdout)
    if blueprint.warning:
        print(printable(blueprint.warning), file=sys.stderr)
    return blueprint


def require_namespaces(pox: str | None = None) -> None:
    """Raise SetupError if this user may not create the Linux namespaces that the lab needs.

    The message gives the command to run with sudo. `pox` is the user's --pox option, if any.
    """
    if refusal := _why_no_namespaces():
        advice = "In a container it needs --privileged."
        if os.geteuid() != 0:
            advice = f"This machine denies you user namespaces, so run:\n  {_with_sudo(pox)}"
        raise SetupError(f"The lab cannot make its namespaces ({refusal}). {advice}")


def _why_no_namespaces() -> str:
    # Ubuntu grants a user namespace, and then denies what is done in it.
    trial = [*_unshare(), "ip", "link", "set", "lo", "up"]
    done = subprocess.run(trial, env=environment(), capture_output=True, text=True)
    return (done.stderr.strip() or "refused") if done.returncode else ""


def _unshare() -> list[str]:
    return [*_UNSHARE] if os.geteuid() == 0 else [*_UNSHARE, *_AS_CURRENT_USER]


def _with_sudo(pox: str | None) -> str:
    """Return the user's command line, changed so that it works under sudo."""
    launcher = _PROJECT / "invoke"  # absent from a wheel
    program = str(launcher) if launcher.is_file() else sys.argv[0]
    if launcher.is_file() and Path.cwd() == _PROJECT:
        program = "./invoke"
    dropped = ["POX_URL", "PYDOOP_JOBS_CACHE", "XDG_CACHE_HOME"]  # sudo drops these.
    if pox:
        dropped = []
    elif os.environ.get("POX_HOME"):
        return shlex.join(["sudo", program, *sys.argv[1:], "--pox", os.environ["POX_HOME"]])
    kept = ",".join(name for name in dropped if os.environ.get(name))
    sudo = ["sudo", f"--preserve-env={kept}"] if kept else ["sudo"]
    return shlex.join([*sudo, program, *sys.argv[1:]])


def command(arguments: Sequence[str]) -> list[str]:
    """Return the command that runs the system's Python with `arguments` in fresh namespaces.

    That Python is killed if the process that started it ends.
    """
    return ["setpriv", "--pdeathsig", "KILL", *_unshare(), SYSTEM_PYTHON, "-BPsu", *arguments]


def environment() -> dict[str, str]:
    """Return the environment for a process in the namespaces, with a private Open vSwitch."""
    kept = ("TERM", "LANG", "DISPLAY", "XAUTHORITY", "SUDO_UID", "TZ")
    private = ("HOME", "TMPDIR", "OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR")
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        **dict.fromkeys(private, str(SCRATCH)),
        "PATH": _PATH,
        "PYTHONPATH": str(_PROJECT),
        "LAB_HOME": os.environ.get("LAB_HOME") or caller().home,
    }


def run(arguments: Sequence[str], seconds: float | None, open_file: int) -> int:
    """Run the system's Python with `arguments` in fresh namespaces, and return its exit status.

    The child inherits the file descriptor `open_file`. After `seconds` it is killed, and
    TimeoutExpired is raised. Only the child handles Ctrl-C, which Mininet's prompt needs.
    """
    with subprocess.Popen(command(arguments), env=environment(), pass_fds=[open_file]) as process:
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            status = process.wait(seconds)
        finally:
            process.kill()
            signal.signal(signal.SIGINT, previous)
    return status if status >= 0 else 128 - status


def enter() -> None:
    """Prepare the lab's new namespaces: mount a scratch folder, and bring up the loopback.

    The first process in the namespaces must call this before anything else.
    """
    if os.getpid() != 1:
        raise SetupError("This runs only inside the lab's namespaces. Use `invoke lab`.")
    os.umask(0o022)  # Under sudo, POX runs as another user, and reads what we write.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "lab", SCRATCH], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Otherwise this namespace's IPv6 stack would talk to the hosts from the switch's ports.
    ipv6 = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if os.access(ipv6, os.W_OK):
        ipv6.write_text("1")
