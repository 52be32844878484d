"""Chooses traffic, sends it, and judges a firewall, a hub or a switch by what arrives."""
