"""The built-in jobs. Each file reads as its IN/OUT spec, and uses nothing that yours cannot."""
