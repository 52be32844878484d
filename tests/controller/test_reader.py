import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.policy import reports
from controller.policy.course_formats import read_table
from controller.policy.flows import compile_policy
from controller.policy.model import ASSIGNMENT, MAX_RULES, Match, PolicyError
from controller.policy.packets import parse_packet
from controller.policy.reader import MAX_BYTES, read_policy
from controller.policy.toml_format import read_toml
from controller.policy.values import PARSERS, parse, show_ip

from .conftest import SAMPLES

pytestmark = pytest.mark.unit

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)

PAIRS = "id,mac_0,mac_1\n1,00:00:00:00:00:01,00:00:00:00:00:0a\n"
POL = "1,Block,-,-,10.0.0.1/32,-,6,-,80,no web\n"
WEB = {"src_ip": "10.0.0.1", "protocol": "tcp"}
RULE = 'default = "allow"\n[[rule]]\naction = "deny"\n'
BY_ADDRESS = RULE + 'src_ip = "10.0.0.2"\n'
TOML = RULE + 'src_mac = "00:00:00:00:00:0a"\nprotocol = "tcp"\ndst_port = "80-81"\n'


def meaning(policy):
    return policy.default_allow, [(rule.allow, set(rule.matches)) for rule in policy.rules]


def verdict(policy, **fields):
    return next(reports.explain(policy, parse_packet(fields, "whole", policy.names)))


def test_the_sample_of_the_built_in_policy_is_the_built_in_policy():
    assert meaning(read_policy(SAMPLES / "h2-to-h3.toml")) == meaning(ASSIGNMENT)


def test_pairs_are_blocked_both_ways(write):
    both_ways = {Match(src_mac=1, dst_mac=10), Match(src_mac=10, dst_mac=1)}
    assert meaning(read_policy(write("p.csv", PAIRS))) == (True, [(False, both_ways)])


def test_allow_beats_block_in_configure_pol():
    policy = read_policy(SAMPLES / "configure.pol")
    ssh = {"dst_ip": "10.0.0.1", "protocol": "tcp", "dst_port": "22"}
    assert verdict(policy, src_ip="10.0.0.2", **ssh) == 'allow: rule 2 "But for h2" (line 3)'
    assert verdict(policy, src_ip="10.0.0.3", **ssh) == 'deny: rule 1 "No SSH to h1" (line 2)'


def test_the_courses_own_files(shared_policies):
    policies = {path.name: read_policy(path) for path in shared_policies.iterdir()}
    last = verdict(policies["mac-pairs.csv"], src_mac="0:0:0:0:0:5", dst_mac="0:0:0:0:0:4")
    assert last == "deny: rule 4 (line 5)"
    assert len(policies["mac-pairs-uppercase.csv"].rules) == 3
    pair = {"src_ip": "10.0.0.13", "dst_ip": "10.0.0.76"}
    assert verdict(policies["ip-pairs.csv"], **pair) == "deny: rule 3 (line 4)"
    assert verdict(policies["ip-pairs.csv"], ethertype="arp", **pair).startswith("allow")
    web = {"src_ip": "10.0.0.1", "protocol": "6", "dst_port": "80"}
    assert verdict(policies["configure.pol"], dst_ip="10.0.1.124", **web).startswith("deny: rule 1")
    assert verdict(policies["configure.pol"], dst_ip="10.0.1.125", **web).startswith(
        "allow: rule 2"
    )


@pytest.mark.parametrize(("name", "clean"), [("p.csv", PAIRS), ("p.pol", POL), ("p.toml", TOML)])
@pytest.mark.parametrize(
    "resave",
    [
        str.upper,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: ("# Café\n" + text).encode("cp1252"),
        lambda text: "\n" + text.replace("\n", "  \n\n").replace(",", " , "),
        lambda text: text.replace(",", ";").replace("_", "-").replace(":", "-"),
        lambda text: text.replace(",", "\t").rstrip(),
        lambda text: text.replace(",", "  "),
        lambda text: "\t" + text.replace(" ", "\N{NO-BREAK SPACE}").replace("\n", "\n\t"),
    ],
)
def test_how_a_file_is_saved_does_not_matter(write, name, clean, resave):
    expected = meaning(read_policy(write(name, clean)))
    assert meaning(read_policy(write(name, resave(clean)))) == expected
    assert meaning(read_policy(write("renamed.txt", resave(clean)))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Firewall rules,,\n,,\n" + PAIRS + ",,\n",
        "Block list for lab 2\n" + PAIRS,
        PAIRS.replace("\n1,", "\n#REF!,") + "#2,00:00:00:00:00:01,00:00:00:00:00:02\n",
        "sep=;\n" + PAIRS.replace(",", ";"),
        '"MAC 1","ID","MAC 0"\n"0000.0000.000A","1","0:0:0:0:0:1"\n',
        "id,mac_0,mac_1\n" + PAIRS,
        "id,mac_0,mac_1,ip_0,ip_1\n1,00:00:00:00:00:01,00:00:00:00:00:0a,,\n",
    ],
)
def test_a_spreadsheets_additions_do_not_matter(write, text):
    assert meaning(read_policy(write("a.csv", text))) == meaning(read_policy(write("b.csv", PAIRS)))


def test_a_first_rule_with_words_for_dashes_is_no_title(write):
    policy = read_policy(write("p.pol", "R1,Block,any,any,any,any,6,any,22,no ssh\n" + POL))
    assert verdict(policy, protocol="tcp", dst_port="22") == 'deny: rule R1 "no ssh" (line 1)'


@pytest.mark.parametrize(
    "text",
    [
        "id,ip_src,ip_dst\n1,10.0.0.2,10.0.0.3",
        "id,ip_0,ip_1,Remarks\n1,10.0.0.2,10.0.0.3,no games, please",
        "id,ip_0,ip_1\n1,10.0.0.2,10.0.0.3,no games",
        'id,ip_0,ip_1,note\n1,10.0.0.2,10.0.0.3,"no games\n\nor ""chat"", please"',
        "Comment;Source IP;Destination IP\nno games;10.0.0.2;10.0.0.3",
    ],
)
def test_other_headers_and_remarks_are_ordinary(write, text):
    clean = read_policy(write("b.csv", "id,ip_0,ip_1\n1,10.0.0.2,10.0.0.3"))
    assert meaning(read_policy(write("a.csv", text))) == meaning(clean)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (RULE + 'src_ip = "10.0.0.2"', "deny: the rule against IPv6"),
        ('ipv6 = "allow"\n' + RULE + 'src_ip = "10.0.0.2"', "allow"),
        ('ipv6 = "deny"\n' + TOML, "deny: the rule against IPv6"),
        (RULE + 'src_ip = ["10.0.0.2", "fd00::2"]', "deny: the rule against IPv6"),
        (BY_ADDRESS + '[[rule]]\naction = "deny"\nprotocol = "icmpv6"', "deny: the rule against"),
        (BY_ADDRESS + '[[rule]]\naction = "allow"\nprotocol = "tcp"', "deny: the rule against"),
        (BY_ADDRESS + '[[rule]]\naction = "allow"\nethertype = "ipv6"', "allow: rule 2"),
        (TOML, "allow"),
    ],
)
def test_ipv6_is_denied_where_it_would_get_round_a_rule_unasked(write, text, answer):
    policy = read_policy(write("p.toml", text))
    assert verdict(policy, src_ip="fe80::2", dst_ip="fe80::3").startswith(answer)


def test_a_stray_quote_swallows_no_rule(write):
    text = POL.replace("no web", '"no web') + POL.replace("80,no web", '81.0,a 19" rack')
    assert verdict(read_policy(write("p.pol", text)), **WEB, dst_port="81").startswith("deny")


def test_names_stand_for_their_addresses(write):
    names = '[hosts]\nWeb = ["10.0.0.1", "0:0:0:0:0:1"]\n[groups]\nall = ["web", "10.1.0.0/16"]\n'
    named = RULE + 'src_mac = "web"\ndst_ip = "ALL"\nswitch = "core"\n[switches]\ncore = 21\n'
    plain = RULE + 'src_mac = "0:0:0:0:0:1"\ndst_ip = ["10.0.0.1", "10.1.0.0/16"]\nswitch = 21'
    expected = meaning(read_policy(write("b.toml", plain)))
    assert meaning(read_policy(write("a.toml", named + names))) == expected


@quick
@given(st.ip_addresses())
def test_every_ip_address_is_read_back(address):
    assert show_ip(parse("src_ip", address.exploded.upper()).start) == str(address)


def test_rule_headers_in_different_cases_keep_their_order(write):
    text = RULE + '[[Rules]]\naction = "allow"\n[[rule]]\naction = "deny"\n'
    assert [rule.allow for rule in read_policy(write("p.toml", text)).rules] == [False, True, False]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.toml", " \n", "the file is empty"),
        ("p.csv", "id,mac_0,mac_1\n", "the file is empty"),
        ("p.csv", "Rules\nid,ip_0,ip_1\n,,\n# 1,10.0.0.1,10.0.0.2\nid,ip_0,ip_1", "file is empty"),
        ("p.pol", "# Rules for the lab\n", "the file is empty"),
        ("p.csv", b"PK\3\4\0\0", "not a text file"),
        ("p.toml", RULE + "dst_port = 80 443", r"not valid TOML: .*line 4"),
        ("p.toml", '[[rule]]\naction = "deny"', "write default"),
        ("p.toml", 'default = "maybe"', "default: 'maybe' is not allow"),
        ("p.toml", 'default = "allow"\n[rule]\naction = "deny"', "double brackets"),
        ("p.toml", 'default = "allow"\n[[rulez]]', "unknown key 'rulez'"),
        ("p.toml", RULE + "port = 80", r"rule 1 \(line 2\): unknown key 'port'"),
        ("p.toml", RULE + "[[rule]]\nin_port = 1", r"rule 2 \(line 4\): it needs action"),
        ("p.toml", RULE + "in_port = 1\nIn-Port = 2", "in_port is given twice"),
        ("p.toml", RULE + "dst_port = 80", "a port needs the protocol"),
        ("p.toml", RULE + 'protocol = "icmp"\ndst_port = 80', "a port needs the protocol"),
        ("p.toml", RULE + 'protocol = 6\ndst_port = "80 81"', "more than one value"),
        ("p.toml", RULE + 'protocol = 6\ndst_port = "90-80"', "ends before it starts"),
        ("p.toml", RULE + "protocol = 6\ndst_port = 65536", "not a port"),
        ("p.toml", RULE + "protocol = true", "protocol 'True' is not"),
        ("p.toml", RULE + "protocol = 51", "extension header"),
        ("p.toml", RULE + "src_ip = []", "empty list"),
        ("p.toml", RULE + 'src_ip = "10.0.0.1/24"', "host bits set; write 10.0.0.0/24"),
        ("p.toml", RULE + 'src_ip = "fd00::1"\ndst_ip = "10.0.0.1"', "IPv4 only, and some IPv6"),
        ("p.toml", RULE + 'src_ip = "10.0.0.1"\nethertype = "arp"', "needs the ethertype ipv4"),
        ("p.toml", RULE + "stateful = true", "stateful is for allow rules"),
        ("p.toml", RULE + "vlan = 4096", "a VLAN ID up to 4095"),
        ("p.toml", RULE + 'protocol = "tcp"\nicmp_type = 8', "icmp_type needs the protocol icmp"),
        ("p.toml", RULE + 'src_ip = "h1"', r"nor a known name: define it under \[hosts\]"),
        ("p.toml", RULE + 'src_ip = "serv"\n[hosts]\nserv1 = "1.1.1.1"', "did you mean serv1"),
        ("p.toml", RULE + 'src_mac = "a"\n[hosts]\na = "1.1.1.1"', "a has no MAC address"),
        ("p.toml", RULE + '[groups]\na = ["b"]\nb = ["a"]', "the group 'a' holds itself"),
        ("p.pol", "R1,Blok,any,any,any,any,6,any,22,no ssh\n" + POL, "'Blok' is not allow"),
        ("p.pol", "R1,Block,tcp,22\n" + POL, "line 1: found 4 columns"),
        ("p.pol", "R1 Block ssh\n" + POL, "line 1: found 3 columns"),
        ("p.csv", "R1,h1,h2\n" + PAIRS, "line 1: expected the header"),
        ("p.toml", RULE + "ethertype = 0x8100", "is a VLAN tag"),
        ("p.toml", RULE + 'ethertype = "0806"', "write 0x0806"),
        ("p.toml", RULE + "in_port = 1\nboth_ways = true", "one direction only"),
        ("p.toml", RULE + 'both_ways = "no"', "true or false"),
        ("p.csv", "id,mac_0,mac_1,port\n", "line 1: unknown column 'port'"),
        ("p.csv", "id,mac_0,mac_0\n", "line 1: the column 'mac_0' is there twice"),
        ("p.csv", "id,source,target\n", "found neither a header"),
        ("p.csv", "1,10.0.0.1,10.0.0.2\nid,ip_0,ip_1\n", "line 1: expected the header"),
        ("p.csv", PAIRS + "2,00:00:00:00:00:01,", r"rule 2 \(line 3\): a row holds either"),
        ("p.csv", PAIRS + "2,0:0:0:0:0:1,0:0:0:0:0:2,80", "'80' stands in a column that has no"),
        ("p.csv", PAIRS + "2,0:0:0:0:0:1,0:0:0:0:2", "dst_mac '0:0:0:0:2' is not a MAC"),
        ("p.pol", POL + "2,Block,-,-,-,-,6,-", "line 2: found 8 columns"),
        ("p.pol", "1,Blok,-,-,-,-,6,-,80,x\n" + POL, "line 1.: 'Blok' is not allow"),
        ("p.pol", "1 Blok 80\n" + POL, "line 1: found 3 columns"),
        ("p.pol", "1,Block,-,-,,-,6,-,80,x", "src_ip is empty"),
        ("p.pol", "1,Block,-,-,-,-,-,-,80,x", "a port needs the protocol"),
        ("p.pol", "1,Allow,-,-,-,-,6,-,-,80,x", "'80' stands in the comment's place"),
        ("p.pol", "Rule,Action,Destination MAC,Source MAC\n" + POL, "the columns must be"),
    ],
)
def test_a_bad_policy_names_the_file_the_place_and_the_cause(write, name, text, message):
    path = write(name, text)
    with pytest.raises(PolicyError, match=f"^{path}: .*{message}"):
        read_policy(path)


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(PolicyError, match="not a regular file"):
        read_policy(tmp_path / "pipe")
    with pytest.raises(PolicyError, match=r"absent\.toml: No such file"):
        read_policy(Path("absent.toml"))


def test_limits(write):
    with pytest.raises(PolicyError, match="at most 8 MiB"):
        read_policy(write("p.pol", "#" * (MAX_BYTES + 1)))
    with pytest.raises(PolicyError, match="at most 30,000 rules"):
        read_policy(write("p.pol", "1,Block,-,-,-,-,-,-,-\n" * (MAX_RULES + 1)))
    ports = list(range(1000))
    with pytest.raises(PolicyError, match="more than 200,000 flows"):
        read_policy(write("p.toml", RULE + f"protocol = 6\nsrc_port = {ports}\ndst_port = {ports}"))
    ranges = f'protocol = 6\nsrc_port = "1-65534"\ndst_port = "1-65534"\nin_port = {ports[1:]}'
    with pytest.raises(PolicyError, match=r"p\.toml: rule 1 .*more than 200,000 flows"):
        compile_policy(read_policy(write("p.toml", RULE + ranges)))


@quick
@given(st.integers(0, 2**48 - 1), st.sampled_from([":", "-", ""]), st.booleans())
def test_every_mac_is_read_back(mac, separator, upper):
    text = mac.to_bytes(6).hex(":").replace(":", separator)
    assert parse("src_mac", text.upper() if upper else text) == mac


@quick
@given(st.sampled_from(list(PARSERS)), st.text("0123456789abx:./- s²\0", max_size=20))
def test_a_value_is_read_or_refused_by_name(field, text):
    try:
        assert isinstance(parse(field, text), int | range)
    except ValueError as error:
        assert str(error).startswith(f"{field} {text!r} ")


@quick
@given(st.sampled_from([PAIRS, POL, TOML]), st.data())
def test_a_damaged_file_is_refused_or_keeps_its_rule(clean, data):
    start = data.draw(st.integers(0, len(clean) - 1))
    text = clean[:start] + data.draw(st.text('",;-01x[]=. é', max_size=3)) + clean[start + 1 :]
    with suppress(PolicyError):
        policy = (read_toml if clean is TOML else read_table)("file", text.split("\n"))
        assert len(policy.written_rules) == 1
        assert len(compile_policy(policy)) > 1
