import re

import pytest

from .conftest import SAMPLES, invoke

WEB = SAMPLES / "web-server.toml"


def test_check_reports_rules_that_earlier_ones_cover_alone_or_together(write):
    rules = [
        'src_ip = "10.0.0.0/25"',
        'src_ip = "10.0.0.128/25"',
        'src_ip = "10.0.0.0/24"',
        'src_ip = "10.0.0.0/23"',
        'protocol = "tcp"\ndst_port = "1-1000"',
        'protocol = "tcp"\ndst_port = [80, "990-1000"]',
        'protocol = "tcp"\ndst_port = "990-1001"',
        'protocol = "tcp"\ndst_port = 80\nboth_ways = true',
    ]
    text = 'default = "deny"\n' + "".join(f'[[rule]]\naction = "allow"\n{r}\n' for r in rules)
    done = invoke("firewall.check", write("p.toml", text))
    assert done.returncode == 0
    assert done.stdout.splitlines()[1:] == [
        "rule 3 (line 8) can never match: all its packets go to rule 1 (line 2), rule 2 (line 5)",
        "rule 6 (line 18) can never match: all its packets go to rule 5 (line 14)",
        'no rule allows ARP, so hosts cannot find each other: allow ethertype = "arp"',
    ]


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_check_finds_nothing_amiss_in_the_samples(sample):
    line, *notes = invoke("firewall.check", sample).stdout.splitlines()
    denies_ipv4_addresses = sample.name in ("configure.pol", "web-server.toml")
    assert len(notes) == denies_ipv4_addresses
    assert all(re.fullmatch("IPv6 is denied, .*ipv6 = .?allow.*", note) for note in notes)
    assert line.startswith(f"{sample}: valid; ")


def test_check_fails_on_a_bad_policy(write):
    path = write("p.csv", "id,ip_0,ip_1\n1,10.0.0.1,10.0.0.256\n")
    done = invoke("firewall.check", path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"{path}: rule 1 (line 2): dst_ip '10.0.0.256' is not an IP ")


@pytest.mark.parametrize(
    ("packet", "answer"),
    [
        (
            "--src-ip 10.0.0.1 --dst-ip 10.0.0.2 --protocol tcp --src-port 8080",
            "deny: no rule matches, so the default decides\n"
            'As a reply it would pass, by rule 4 "web" (line 20): give --state reply.\n',
        ),
        (
            "--src-ip 10.0.0.1 --dst-ip 10.0.0.2 --protocol tcp --src-port 8080 --state reply",
            'allow: rule 4 "web" (line 20); it answers a connection that this rule allows\n',
        ),
        ("--ethertype ipv6 --protocol icmp", "deny: the rule against IPv6\n"),
        ("--ethertype lldp", "deny: no rule matches, so the default decides\n"),
        (
            "--dst-ip 10.0.0.1 --protocol tcp --dst-port 80",
            'allow: rule 4 "web" (line 20)\n'
            'But rule 3 "h3 is banned" (line 14) may deny it first: give --src-ip to be sure.\n',
        ),
    ],
)
def test_explain_names_the_rule_that_decides(packet, answer):
    assert invoke("firewall.explain", WEB, packet).stdout == answer


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        ("--dst-port 80", "a port needs the protocol"),
        ("--src-ip 10.0.0.0/8", "covers several values"),
        ("--protocol icmp --shape tiny-fragment", "needs the protocol tcp"),
        ("--shape round", "is not one of whole"),
    ],
)
def test_explain_refuses_a_packet_that_cannot_exist(packet, cause):
    done = invoke("firewall.explain", WEB, packet)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
