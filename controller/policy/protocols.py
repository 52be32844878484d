"""Defines the EtherTypes, IP protocol numbers and ICMP types that policies use."""

IPV4, ARP, IPV6, LLDP = 0x0800, 0x0806, 0x86DD, 0x88CC
VLAN_TAGS = (0x8100, 0x88A8)
ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
PROTOCOLS_WITH_PORTS = (TCP, UDP, SCTP)
ECHO_REQUEST, ECHO_REPLY = {ICMP: 8, ICMPV6: 128}, {ICMP: 0, ICMPV6: 129}
NO_VLAN = 0

IPV6_BIT = 1 << 128  # Set in every IPv6 address, so that none lies in an IPv4 prefix.
