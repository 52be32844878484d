"""What the stock forwarders do not send, but other components may."""

import pytest

from controller import nicira, pipeline, steering, tables, wire

pytestmark = pytest.mark.unit

FORWARDING = tables.FORWARDING_TABLE


def steer(data):
    return steering.steer(data, must_judge=lambda frame: False)


def test_deleting_every_flow_spares_the_policy_and_the_way_to_the_controller():
    expected = pipeline.clear(FORWARDING) + pipeline.TO_CONTROLLER.message()
    for table in (0, wire.ALL_TABLES, *tables.FIREWALL_TABLES):
        assert steer(pipeline.clear(table)) == expected


def test_a_components_further_tables_stay_where_they_are_and_judge_what_leaves():
    flow_mod = wire.match_all(1, wire.ADD, 5, nicira.output(2))
    assert steer(flow_mod) == wire.match_all(1, wire.ADD, 5, pipeline.output_if_allowed(2))


def test_only_the_outputs_behind_a_rewrite_are_judged():
    before = nicira.output(1) + nicira.load(nicira.DST_MAC, 3)
    to_controller = nicira.output(nicira.PORT_CONTROLLER)
    judging = steering.judging_rewrites(before + nicira.output(2) + to_controller)
    assert judging == before + pipeline.output_if_allowed(2) + to_controller
    assert steering.judging_rewrites(judging) == judging


def test_a_component_cannot_hide_the_ports_of_fragments():
    assert steer(wire.message(wire.SET_CONFIG, b"\0\0\0\x80"))[8:] == b"\0\3\0\x80"
