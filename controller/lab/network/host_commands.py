"""Picks, from the commands that a topology runs on a host, those that set up its networking.

The rest start servers, run experiments or clean up, which is not for the lab to repeat.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

_SETS_UP = re.compile(
    r"""
      ip (\ -[46])? \ (a\w*|r\w*|n|nei\w*|l\w*) \ (?!(show|list|ls|get|.*netns)\b).+
    | ifconfig \ [^-\s]\S* \ .+
    | route (\ -\S+)* \ (add|del)\w* \ .+
    | arp \ (.*\ )? -[sd] \ .+
    | sysctl (\ -[wq]+)* (\ net[./]\S+=\S+)+
    | (vconfig|brctl|bridge) \ (?!monitor).+
    | ip6?tables \ (.*\ )? -[AIDPNF] (\ .+)?
    """,
    re.VERBOSE,
)
_WRITES_SETTING = re.compile(r"echo (\w+) > /proc/sys/(net/[\w/-]+)")
_SEPARATORS = (";", "&", "&&", "||", "|")


def setting_up(line: str) -> Iterator[str]:
    """Yield the commands in a shell line that configure networking, such as `ip route add`.

    Each command is quoted, and stripped of sudo and redirections, so that it can run alone.
    """
    for words in _statements(line):
        if setting := _WRITES_SETTING.fullmatch(" ".join(words)):
            words = ["sysctl", f"{setting[2]}={setting[1]}"]
        words = _without_redirection(words)
        if words and _SETS_UP.fullmatch(" ".join(words)):
            yield shlex.join(words)


def last_addresses(commands: Sequence[str], interface: str) -> list[str]:
    """Return the IPv4 and MAC addresses that an interface has after these shell commands."""
    name, ipv4 = re.escape(interface), r"(\d+\.\d+\.\d+\.\d+)"
    ip = mac = None
    for command in commands:
        if found := re.match(rf"ifconfig {name} (?:inet )?(?:{ipv4}|0\b)", command):
            ip = found[1]
        elif re.fullmatch(rf"ip .*a\w* (flush|del\w* {ip}\S*) (dev )?{name}", command):
            ip = None
        elif found := re.match(rf"ip .*a\w* add {ipv4}.* dev {name}( |$)", command):
            ip = found[1] if ip in (None, "0.0.0.0") else ip
        elif found := re.search(rf" {name} (?:hw ether|address) (\S+)", command):
            mac = found[1]
    return [address for address in (ip, mac) if address and address != "0.0.0.0"]


def _statements(line: str) -> Iterator[list[str]]:
    for part in line.splitlines():
        lexer = shlex.shlex(part, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # an open quote, which the shell would not run either
            continue
        words: list[str] = []
        for token in (*tokens, ";"):
            if token in _SEPARATORS:
                yield words
                words = []
            elif words:
                words.append(token)
            elif token != "sudo":
                words.append(token.rpartition("/")[2])


def _without_redirection(words: list[str]) -> list[str]:
    for place, word in enumerate(words):
        if word.startswith((">", "<", "&>")):
            has_descriptor = words[place - 1] == "2"
            return words[: place - 1 if has_descriptor else place]
    return words
