"""Reports what Hadoop did in a job, from a result's manifest, as text or as a web page."""
