"""What the stock forwarders do not send, but other components may."""

from controller import pipeline, wire
from controller.steering import steer

FORWARDING = pipeline.FORWARDING_TABLE


def test_deleting_every_flow_spares_the_policy_and_the_way_to_the_controller():
    expected = pipeline.clear(FORWARDING) + pipeline.send_misses_to_controller()
    for table in (0, wire.ALL_TABLES, *pipeline.POLICY_TABLES):
        assert steer(pipeline.clear(table)) == expected


def test_a_components_further_tables_stay_where_they_are():
    flow_mod = wire.match_all(1, wire.ADD, 5, wire.output(2))
    assert steer(flow_mod) == flow_mod


def test_a_component_cannot_hide_the_ports_of_fragments():
    assert steer(wire.message(wire.SET_CONFIG, b"\0\0\0\x80"))[8:] == b"\0\3\0\x80"
