"""`tsuga doctor`: say which toolchain is in use and what is wrong with it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 1 if something is wrong. CMDSTAN names a CmdStan to use; "
        "TSUGA_CACHE moves the cache."
    )


def execute(args: argparse.Namespace) -> int:
    from tsuga.cmdstan.checkup import examine

    findings = examine()
    for finding in findings:
        print(f"{'ok' if finding.healthy else 'FAULT':<6}{finding.subject:<10}{finding.detail}")
    return int(not all(finding.healthy for finding in findings))
