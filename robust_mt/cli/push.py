"""`robust-mt push`: a run's model to the Hugging Face Hub."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="DIR", help="a finished run's folder")
    parser.add_argument("repo_id", metavar="REPO_ID", help="OWNER/NAME on the Hub")
    parser.add_argument(
        "--public", action="store_true", help="push to a public repository, new or not (default: private)"
    )


def run(args: argparse.Namespace) -> None:
    from robust_mt.publish import push_run

    print(push_run(args.run_dir, args.repo_id, private=not args.public))
