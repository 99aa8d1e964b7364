import argparse
import json
import pkgutil
import sys

from tests.chaos import repairs, siege

WORLDS = {
    "openstack": "cloud:OpenStackSiege",
    "rackspace": "cloud:RackspaceSiege",
    "mesos": "mesos:MesosSiege",
    "kubernetes": "kubernetes:KubernetesSiege",
}
parser = argparse.ArgumentParser(description=siege.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("world", choices=WORLDS)
parser.add_argument("--operations", type=int, default=250, help="at least; default: %(default)s")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--story", action="store_true", help="tell what happened, in order, on stderr")
arguments = parser.parse_args()
repairs.set_up_console()

world = pkgutil.resolve_name(f"tests.chaos.siege.{WORLDS[arguments.world]}")  # it needs Django
report, story = world.run(arguments.seed, arguments.operations)
if arguments.story:
    print(*story, sep="\n", file=sys.stderr)
print(json.dumps(report, indent=1))
sys.exit(bool(report["violations"]))
