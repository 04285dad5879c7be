"""`python -m ndrange`."""

from ndrange.cli import main

main()
