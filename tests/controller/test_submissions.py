"""Submissions as their authors run them: with arguments, in a repository, or without POX."""

import os
import shutil
import subprocess

import pytest

from controller.lab.network import namespaces
from controller.lab.submissions.finder import Finder

from .conftest import invoke
from .students import COURSE_ANSWER, EMPTY, LEARNING_SWITCH, dropping

PAIR = "00:00:00:00:00:02,00:00:00:00:00:03"
MARK = "    print('my own switch')\n"
TAKES_RULES = dropping("dl_src=PAIR[0], dl_dst=PAIR[1]").replace(
    "def launch():\n",
    "def launch(rules):\n"
    "    global PAIR\n"
    "    PAIR = [EthAddr(mac) for mac in open(rules).read().split(',')]\n",
)


@pytest.mark.parametrize(
    ("named", "switch"),
    [("repo", "repo/switching/my_switch.py"), ("repo/src/firewall.py", "repo/my_switch.py")],
)
def test_a_repository_brings_its_data_and_its_forwarder(lab, write, tmp_path, named, switch):
    checks = "import os\nassert not os.path.exists('../other/theirs.py')\n"
    write("repo/src/firewall.py", TAKES_RULES + (checks if named.endswith(".py") else ""))
    write("repo/other/theirs.py", EMPTY if named.endswith(".py") else "")
    write(switch, LEARNING_SWITCH)
    write("repo/data/my rules.txt", PAIR)
    write("repo/.git/HEAD", "")
    options = "--forwarder my_switch", "\"--args=--rules='data/my rules.txt'\""
    done = lab(*options, "--firewall", tmp_path / named)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "src/firewall.py with my_switch" in done.stdout


def test_a_file_that_the_arguments_name_comes_along(lab, write, tmp_path):
    write("teacher/rules.txt", PAIR)
    firewall = write("ada/firewall.py", TAKES_RULES)
    done = lab("--args=--rules=rules.txt --firewall", firewall, cwd=tmp_path / "teacher")
    assert done.returncode == 0


def bundle(pox, folder):
    shutil.copytree(pox, folder, ignore=shutil.ignore_patterns(".git", "__pycache__"))


@pytest.mark.parametrize("place", ["repo", "repo/pox"])
def test_a_repository_with_pox_in_it_is_one_student(pox, write, tmp_path, place):
    for student in ("ada", "bob"):
        bundle(pox, tmp_path / student / place)
        write(f"{student}/{place}/pox/misc/mine.py", EMPTY)
        write(f"{student}/repo/topo.py", "import mininet")
    components = [
        str(tmp_path / student / place / "pox/misc/mine.py") for student in ("ada", "bob")
    ]
    assert [one.component for one in Finder(pox).find([str(tmp_path)])] == components
    assert [one.component for one in Finder(pox).find([str(tmp_path / "ada/repo")])] == components[
        :1
    ]


@pytest.mark.parametrize("is_for_python_2", [False, True])
def test_a_bundled_pox_runs_if_it_can(lab, pox, write, tmp_path, is_for_python_2):
    bundle(pox, tmp_path / "repo/pox")
    write("repo/pox/ext/mine.py", TAKES_RULES)
    write("repo/rules.txt", PAIR)
    forwarder = "l2_pairs"
    if is_for_python_2:
        forwarder = "forwarding.my_switch"
        write("repo/pox/pox/core.py", "version = (0,2,0)\nprint 'carp'")
    write(f"repo/pox/pox/forwarding/{forwarder.rpartition('.')[2]}.py", LEARNING_SWITCH + MARK)
    options = "--args=--rules=rules.txt --forwarder", forwarder
    done = lab(*options, "--firewall", tmp_path / "repo")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "my own switch" in done.stdout  # in POX's log, which is shown as it is not hardened


OS_KEN = """
from os_ken.base import app_manager
from os_ken.controller import ofp_event
from os_ken.controller.handler import CONFIG_DISPATCHER, set_ev_cls
from os_ken.ofproto import ofproto_v1_0, ofproto_v1_3

class Firewall(app_manager.OSKenApp):
    OFP_VERSIONS = [ofproto_VERSION.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def connected(self, event):
        switch = event.msg.datapath
        of, make = switch.ofproto, switch.ofproto_parser
        source, destination = open("data/pair.txt").read().split(",")
        flood = [make.OFPActionOutput(of.OFPP_FLOOD)]
        if of is ofproto_v1_0:
            match = make.OFPMatch(dl_src=source, dl_dst=destination)
            drop, rest = {"actions": []}, {"actions": flood}
        else:
            match = make.OFPMatch(eth_src=source, eth_dst=destination)
            apply = make.OFPInstructionActions(of.OFPIT_APPLY_ACTIONS, flood)
            drop, rest = {}, {"instructions": [apply]}
        for priority, match, what in ((9, match, drop), (1, make.OFPMatch(), rest)):
            flow = make.OFPFlowMod(
                switch, match=match, cookie=0, command=of.OFPFC_ADD, priority=priority, **what
            )
            switch.send_msg(flow)
"""


@pytest.fixture
def os_ken_lab(lab_tools, tmp_path):
    """It needs no POX, and must not look for one."""
    if not namespaces.find_tool("osken-manager"):
        pytest.skip("Debian's python3-os-ken is not installed")
    return lambda *arguments: invoke("lab", *arguments, cwd=tmp_path, POX_HOME="absent")


@pytest.mark.parametrize(
    ("version", "flags"), [("v1_0", ""), ("v1_3", "--ofp-tcp-listen-port 7000")]
)
def test_any_controller_is_judged_by_its_traffic(os_ken_lab, write, version, flags):
    write("app.py", OS_KEN.replace("ofproto_VERSION", f"ofproto_{version}"))
    write("data/pair.txt", PAIR)
    done = os_ken_lab(f"--strict --controller 'osken-manager {flags} app.py'")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Meets the policy: yes. 45 of 45" in done.stdout


def test_one_command_judges_each_students_folder(os_ken_lab, write):
    for student, pair in (("ada", PAIR), ("bob", "00:00:00:00:00:03,00:00:00:00:00:02")):
        write(f"{student}/app.py", OS_KEN.replace("ofproto_VERSION", "ofproto_v1_3"))
        write(f"{student}/data/pair.txt", pair)
    write("cy/notes.txt", "to do")
    write("app.py", COURSE_ANSWER)
    done = os_ken_lab(
        "--controller 'osken-manager app.py' --firewall ada --firewall bob --firewall cy"
    )
    assert [line.split()[:2] for line in done.stdout.splitlines()[-3:]] == [
        ["ada", "yes"],
        ["bob", "no"],
        ["cy", "no"],
    ]
    assert "LEAKED, though the policy denies them:\n  h2 to h3" in done.stdout
    assert "cy: The controller did not listen for switches" in done.stderr


def test_a_controller_may_live_in_a_virtual_environment(os_ken_lab, write, tmp_path):
    venv = tmp_path / "tools" / ".venv"
    options = "--without-pip", "--system-site-packages"
    subprocess.run([namespaces.SYSTEM_PYTHON, "-m", "venv", *options, venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "only_here.py").write_text("from os_ken.cmd.manager import main")
    launcher = write(
        venv / "bin/manager", f"#!{venv}/bin/python\nimport only_here\nonly_here.main()"
    )
    launcher.chmod(0o755)
    write("app.py", OS_KEN.replace("ofproto_VERSION", "ofproto_v1_3"))
    write("data/pair.txt", PAIR)
    done = os_ken_lab(f"--controller '{launcher} app.py'")
    assert done.returncode == 0, done.stdout + done.stderr


RYU = (
    OS_KEN.replace("os_ken", "ryu")
    .replace("OSKenApp", "RyuApp")
    .replace("ofproto_VERSION", "ofproto_v1_3")
) + "import ryu.lib.packet.tcp as tcp, ryu.topology.api\nfrom ryu.exception import RyuException\n"
ON_OS_KEN = "Ryu is not installed, so os-ken runs this program in its place."


@pytest.fixture
def ryu_lab(os_ken_lab, write):
    if shutil.which("ryu-manager") or namespaces.find_tool("ryu-manager"):
        pytest.skip("Ryu itself is installed")
    write("data/pair.txt", PAIR)
    return os_ken_lab


@pytest.mark.quick
def test_a_ryu_program_runs_unchanged_on_os_ken(ryu_lab, write):
    write("app.py", RYU)
    done = ryu_lab("--strict --controller 'ryu-manager app.py ryu.controller.ofp_handler'")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Meets the policy: yes. 45 of 45" in done.stdout
    assert done.stdout.count(ON_OS_KEN) == 1


def test_a_part_of_ryu_that_os_ken_lacks_is_named(ryu_lab, write):
    write("app.py", "from ryu.app import simple_switch_13\n")
    done = ryu_lab("--controller 'ryu-manager app.py'")
    assert done.returncode == 1
    assert "needs Ryu itself" in done.stderr and "'simple_switch_13' from 'ryu.app'" in done.stderr


def test_an_installed_ryu_manager_is_the_one_that_runs(lab_tools, write, tmp_path):
    manager = write("ryu/bin/ryu-manager", "#!/bin/sh\necho the real one")
    manager.chmod(0o755)
    path = f"{manager.parent}:{os.environ['PATH']}"
    done = invoke("lab --controller 'ryu-manager app.py'", cwd=tmp_path, PATH=path)
    assert "the real one" in done.stderr and ON_OS_KEN not in done.stderr


def test_a_switch_may_be_a_students_folder_or_a_classs(lab, write, tmp_path):
    write("class/ada/switch.py", "import helper\n" + LEARNING_SWITCH)
    write("class/ada/helper.py", "import os\nassert not os.path.exists('../bob')")
    write("class/ada/firewall.py", EMPTY)
    write("class/bob/mine.py", "from pox.forwarding.hub import launch")
    done = lab("--switch class/ada", cwd=tmp_path)
    assert "class/ada/switch.py is a learning switch: yes" in done.stdout + done.stderr
    done = lab("--switch class --save scores.csv", cwd=tmp_path)
    assert done.returncode == 1
    header, ada, bob = (tmp_path / "scores.csv").read_text().splitlines()
    assert (header, ada) == ("switch,passed,cause", "class/ada,yes,")
    assert bob.startswith('class/bob,no,"it floods frames')


def test_one_folder_may_hold_a_students_hub_and_firewall(lab, write, tmp_path):
    write("ada/hub.py", "from pox.forwarding.hub import launch")
    write("ada/firewall.py", COURSE_ANSWER)
    done = lab("--hub ada --firewall ada", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ada/hub.py is a hub: yes" in done.stdout and "Firewall: ada/firewall.py" in done.stdout
