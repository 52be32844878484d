"""The firewall while someone changes the switch's tables by hand."""

import pytest

from .policies import ALLOW, FILLER, deny_macs, passing, probe

H1, H2 = "00:00:00:00:00:01", "00:00:00:00:00:02"


def ofctl(bed, command, *arguments):
    return bed.run("ovs-ofctl", command, "s1", *arguments)


@pytest.mark.parametrize("forwarder", ["forwarding.hub", "forwarding.l2_learning"])
def test_any_change_to_its_tables_is_undone_and_logged(bed, write, forwarder):
    bed.enforce(write("policy.toml", ALLOW + deny_macs(2, 3) + FILLER), forwarder)
    changes = [
        (["del-flows"], "deleted a flow in table 0"),
        (["del-flows", f"dl_src={H2}"], r"deleted a flow of \[rule 1 \(line 2\): deny\]"),
        (["mod-flows", "table=0,actions=flood"], "modified a flow in table 0"),
        (["add-flow", "table=205,priority=9,actions=drop"], "added a flow in table 205"),
        (["add-flow", "priority=65535,actions=flood"], "added a flow in table 0"),
    ]
    for number, (change, logged) in enumerate(changes, 2):
        ofctl(bed, *change)
        bed.wait_for(f"someone {logged}")
        bed.wait_for(" enforces ", number)
        assert passing(bed, denied=probe(2, 3), allowed=probe(3, 2)) == {"allowed"}
    assert bed.log().count(" enforces ") == len(changes) + 1
    assert bed.log().count("] connected") == 1


def test_flows_added_by_hand_work_behind_the_policy(bed):
    bed.start_pox("misc.firewall")
    bed.connect()
    bed.wait_for(" enforces ")
    ofctl(bed, "add-flow", "actions=flood")
    ofctl(bed, "add-flow", f"priority=40000,dl_src={H1},actions=drop")
    ofctl(bed, "add-flow", "priority=40000,udp,tp_dst=7,actions=mod_dl_dst:0:0:0:0:0:3,output:3")
    bed.wait_for("got a flow of priority .* from someone else", 3)
    rewritten = probe(2, 1, port=7)._replace(destination="h3")
    probes = {"denied": probe(2, 3), "h1": probe(1, 2), "h3": probe(3, 2), "rewritten": rewritten}
    assert passing(bed, **probes) == {"h3"}
    assert ofctl(bed, "dump-flows", "table=0").count("actions=") == 1

    ofctl(bed, "del-flows", f"dl_src={H1}")
    assert passing(bed, **probes) == {"h1", "h3"}
    ofctl(bed, "del-flows")
    bed.wait_for(" enforces ", 2)
    assert passing(bed, **probes) == set()
