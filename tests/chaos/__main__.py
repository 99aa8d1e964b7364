import argparse
import json
import sys

from tests import chaos

parser = argparse.ArgumentParser(description=chaos.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--operations", type=int, default=300)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
chaos.set_up_console()

from tests.chaos.storm import Storm  # noqa: E402  # it needs Django

report = Storm(arguments.seed).run(arguments.operations)
print(json.dumps(report, indent=1))
sys.exit(bool(report["violations"]))
