"""`python -m tsuga` is the `tsuga` command."""

from tsuga.cli.main import script

raise SystemExit(script())
