"""What a user may submit, each made into a `Job`: job files, Pydoop programs and scripts."""
