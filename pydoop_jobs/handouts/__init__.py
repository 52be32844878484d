"""The command lines that handouts give, each turned into one run of a job."""
