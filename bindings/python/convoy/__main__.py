"""python -m convoy doctor [--json]"""

import argparse
import json
import sys

from . import __version__, doctor

EXIT_NO_GPU = 3
EXIT_INTERRUPTED = 130


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m convoy")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("doctor", help="check the GPU, and say how to fix it")
    command.add_argument("--json", action="store_true", help="print JSON instead")
    as_json = parser.parse_args().json
    try:
        diagnosis = doctor(verbose=not as_json)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    if as_json:
        print(json.dumps(diagnosis, indent=2))
    return 0 if diagnosis["usable"] else EXIT_NO_GPU


if __name__ == "__main__":
    sys.exit(main())
