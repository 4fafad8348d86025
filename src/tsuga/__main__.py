"""`python -m tsuga` is the `tsuga` command."""

from tsuga.cli.main import main

raise SystemExit(main())
