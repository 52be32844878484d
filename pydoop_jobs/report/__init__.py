"""What Hadoop did, from a result's manifest, as text and as a page."""
