from pydoop_jobs.cli import main

main()
