from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from console.errors import NotFound, Refused
from console.history import audit
from console.kinds.known_values import require_sources
from console.management.base import MoorageCommand, piped_secret, piped_secrets
from console.models.clouds import Cloud
from console.models.clusters import Cluster
from console.rollouts import hooks
from console.sources.clusters import setup
from providers.errors import ConfigError
from providers.formats.mesos_config import read_cloud_config
from providers.text import clean
from providers.textfile import read_text

PLAIN_OPTIONS = ("endpoint", "domain", "username", "tls", "interval", "timeout", "marathon_urls", "marathon_username")


class Command(MoorageCommand):
    help = "Add a Mesos cluster, or set the hook that its rollouts call."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="store a cluster's settings; calls nobody")
        add.add_argument("name", metavar="NAME")
        add.add_argument("endpoint", metavar="ENDPOINT", nargs="?", help="zk://h1,h2/path, or host:port or URLs")
        add.add_argument("--cloud", metavar="NAME", help="the cloud that its servers are in")
        add.add_argument("--config", metavar="FILE", help="a [mesos-cloud] file; the other arguments win over it")
        add.add_argument("--domain", metavar="D", help="apps are routed at APP.DOMAIN")
        add.add_argument("--username", metavar="NAME", help="for HTTP Basic authentication")
        add.add_argument("--password-stdin", action="store_true", help="read its password from standard input")
        add.add_argument("--token-file", metavar="FILE", help="holds a DC/OS token, and is read at each use")
        add.add_argument("--ca-file", metavar="FILE", help="trust this CA alone; implies --tls")
        add.add_argument("--tls", action="store_true", help="use https for masters that have no scheme")
        add.add_argument("--interval", type=int, metavar="SECONDS", help="between polls; default: 30")
        add.add_argument("--timeout", type=float, metavar="SECONDS", help="for one poll; default: 60")
        marathon = add.add_argument_group("Marathon", "It says how many instances each app wants, and scales them.")
        marathon.add_argument("--marathon", dest="marathon_urls", metavar="URL[,URL]", help="its instances")
        marathon.add_argument("--marathon-username", metavar="NAME", help="for HTTP Basic authentication")
        marathon.add_argument(
            "--marathon-password-stdin",
            action="store_true",
            help="read its password from standard input; after --password-stdin, from the second line",
        )
        marathon.add_argument("--marathon-token-file", metavar="FILE", help="holds a token, and is read at each use")
        marathon.add_argument("--marathon-ca-file", metavar="FILE", help="trust this CA alone")
        hook = verbs.add_parser("hook", help="show, set or remove the URL that rollouts call; calls nobody")
        hook.add_argument("name", metavar="NAME")
        url = hook.add_mutually_exclusive_group()
        url.add_argument("--url", default="", help="other users of this host can see it; prefer --url-stdin")
        url.add_argument("--url-stdin", action="store_true", help="read the URL from standard input")
        url.add_argument("--remove", action="store_true", help="forget the hook")
        hook.add_argument("--minutes", type=int, metavar="N", help="for each node, until a person is called; first 60")
        hook.add_argument("--console-url", metavar="URL", help="where the hook calls back; default: MOORAGE_PUBLIC_URL")

    def handle(self, *, name: str, **options: Any) -> None:
        (self._hook if options["verb"] == "hook" else self._add)(name, options)

    def _hook(self, name: str, options: dict[str, Any]) -> None:
        require_sources(Cluster, [name])
        cluster, actor = Cluster.objects.get(name=name), audit.shell_actor()
        url = piped_secret("--url-stdin") if options["url_stdin"] else options["url"]
        minutes, console = options["minutes"], options["console_url"]
        if options["remove"]:
            hooks.remove_hook(actor, cluster)
        elif url or minutes is not None or console is not None:
            hooks.set_hook(actor, cluster, url, minutes=minutes, console=console)
        if not hooks.has_hook(cluster):
            self.stdout.write(f"{cluster} has no hook.")
            return
        self.stdout.write(f"The hook of {cluster} is at {cluster.hook_origin}, with {cluster.hook_minutes} min a node.")
        if address := hooks.console_url(cluster):
            self.stdout.write(f"It calls back to {address}.")
        else:
            self.stderr.write("warning: it is sent no callback URL until --console-url or MOORAGE_PUBLIC_URL is set.")

    def _add(self, name: str, options: dict[str, Any]) -> None:
        values = self._from_config(options["config"]) if options["config"] else {}
        values |= {key: options[key] for key in PLAIN_OPTIONS if options[key] is not None}
        if options["cloud"]:
            if not (cloud := Cloud.objects.filter(name=clean(options["cloud"])).first()):
                raise NotFound(f"No cloud is named {options['cloud']!r}. Add it first, with `moorage cloud add`.")
            values["cloud"] = cloud
        if not options["marathon_urls"] and any(value for key, value in options.items() if key.startswith("marathon")):
            raise Refused("Marathon's login and CA need its URL: give --marathon too.")
        if piped := [key for key in ("password", "marathon_password") if options[f"{key}_stdin"]]:
            flags = [f"--{key.replace('_', '-')}-stdin" for key in piped]
            values |= zip(piped, piped_secrets(*flags), strict=True)
        for key in ("token_file", "marathon_token_file"):
            if options[key]:
                values[key] = str(Path(options[key]).expanduser().absolute())
        if options["marathon_ca_file"]:
            values["marathon_ca_certificate"] = read_text(options["marathon_ca_file"])
        if options["ca_file"]:
            values |= {"ca_certificate": read_text(options["ca_file"]), "tls": True}
        setup.add_cluster({**values, "name": name}, audit.shell_actor())
        self.stdout.write(f"Added the cluster {name}. `moorage sync {name}` syncs it now.")

    def _from_config(self, path: str) -> dict[str, Any]:
        text = read_text(path)
        try:
            config = read_cloud_config(text)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        for warning in config.warnings:
            self.stderr.write(f"warning: {warning}")
        return setup.values_of(config)
