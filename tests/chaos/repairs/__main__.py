import argparse
import json
import sys

from tests.chaos import repairs

parser = argparse.ArgumentParser(description=repairs.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--seed", type=int, default=1, help="with an odd one, the event stream is followed")
parser.add_argument("--seconds", type=int, default=300, help="of trouble, in simulated time; default: %(default)s")
parser.add_argument("--story", action="store_true", help="tell what happened, in order, on stderr")
arguments = parser.parse_args()
repairs.set_up_console()

from tests.chaos.repairs.storm import run  # noqa: E402  # it needs Django

report, story = run(arguments.seed, arguments.seconds)
if arguments.story:
    print(*story, sep="\n", file=sys.stderr)
print(json.dumps(report, indent=1))
sys.exit(bool(report["violations"]))
