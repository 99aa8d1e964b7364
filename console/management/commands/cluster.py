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
from console.sources.clusters import kubernetes, setup
from providers.errors import ConfigError
from providers.formats.kubeconfig import UnusableLogin, read_kubeconfig_file
from providers.formats.mesos_config import read_cloud_config
from providers.kubernetes.rights import manifests
from providers.text import clean
from providers.textfile import read_text

PLAIN_OPTIONS = ("endpoint", "domain", "username", "tls", "interval", "timeout", "marathon_urls", "marathon_username")


class Command(MoorageCommand):
    help = "Add or test a Mesos or Kubernetes cluster, or set the hook that its rollouts call."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a cluster, without contacting it")
        add.add_argument("name", metavar="NAME")
        add.add_argument("endpoint", metavar="ENDPOINT", nargs="?", help="zk://h1,h2/path, or host:port or URLs")
        add.add_argument("--cloud", metavar="NAME", help="the cloud that its servers are in")
        add.add_argument(
            "--config", metavar="FILE", help="a file with a [mesos-cloud] section; other arguments override it"
        )
        add.add_argument("--domain", metavar="D", help="apps are routed at APP.DOMAIN")
        add.add_argument("--username", metavar="NAME", help="the user name for HTTP Basic authentication")
        add.add_argument("--password-stdin", action="store_true", help="read its password from standard input")
        add.add_argument("--token-file", metavar="FILE", help="a file with a token, which is read again at each use")
        add.add_argument("--ca-file", metavar="FILE", help="trust this CA alone; for Mesos, implies --tls")
        add.add_argument("--tls", action="store_true", help="use https for masters that have no scheme")
        add.add_argument("--interval", type=int, metavar="SECONDS", help="the seconds between polls; default: 30")
        add.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="the seconds that one poll may take; default: 60"
        )
        marathon = add.add_argument_group("Marathon", "It says how many instances each app wants, and scales them.")
        marathon.add_argument(
            "--marathon",
            dest="marathon_urls",
            metavar="URL[,URL]",
            help="the URLs of Marathon's instances, separated by commas",
        )
        marathon.add_argument("--marathon-username", metavar="NAME", help="the user name for HTTP Basic authentication")
        marathon.add_argument(
            "--marathon-password-stdin",
            action="store_true",
            help="read its password from standard input; after --password-stdin, from the second line",
        )
        marathon.add_argument(
            "--marathon-token-file", metavar="FILE", help="a file with a token, which is read again at each use"
        )
        marathon.add_argument("--marathon-ca-file", metavar="FILE", help="trust this CA alone")
        group = add.add_argument_group("Kubernetes", "Give --kubeconfig or --server in place of ENDPOINT.")
        group.add_argument("--kubeconfig", metavar="FILE", help="a kubeconfig file; other arguments override it")
        group.add_argument(
            "--context", metavar="C", help="the kubeconfig's context to use; default: its current context"
        )
        group.add_argument("--server", dest="kubernetes_url", metavar="URL", help="the API server's URL")
        group.add_argument("--token-stdin", action="store_true", help="read a token from standard input")
        group.add_argument(
            "--tls-server-name",
            dest="kubernetes_server_name",
            metavar="NAME",
            help="the name in the API server's certificate, if that is not the URL's host",
        )
        login = verbs.add_parser("login", help="replace a Kubernetes cluster's login, without testing it")
        login.add_argument("name", metavar="NAME")
        login.add_argument("--token-stdin", action="store_true", help="read a token from standard input")
        login.add_argument("--token-file", metavar="FILE", help="a file with a token, which is read again at each use")
        login.add_argument("--kubeconfig", metavar="FILE", help="take the login of a context that has the same server")
        login.add_argument(
            "--context", metavar="C", help="the kubeconfig's context to use; default: its current context"
        )
        test = verbs.add_parser("test", help="try a cluster's settings, and say which rights it lacks")
        test.add_argument("name", metavar="NAME")
        rbac = verbs.add_parser("rbac", help="print the least rights for Kubernetes, for `kubectl apply -f -`")
        rbac.add_argument("--read-only", action="store_true", help="leave out the rights for acting")
        hook = verbs.add_parser("hook", help="show, set or remove the URL that rollouts call")
        hook.add_argument("name", metavar="NAME")
        url = hook.add_mutually_exclusive_group()
        url.add_argument(
            "--url", default="", help="the hook's URL; other users of this machine can see it, so prefer --url-stdin"
        )
        url.add_argument("--url-stdin", action="store_true", help="read the URL from standard input")
        url.add_argument("--remove", action="store_true", help="forget the hook")
        hook.add_argument(
            "--minutes",
            type=int,
            metavar="N",
            help="the minutes that each node may take before it needs attention; default: 60",
        )
        hook.add_argument("--console-url", metavar="URL", help="where the hook calls back; default: MOORAGE_PUBLIC_URL")

    def handle(self, *, name: str = "", **options: Any) -> None:
        if options["verb"] == "rbac":
            self.send([manifests(acting=not options["read_only"])])
        else:
            verbs = {"add": self._add, "hook": self._hook, "login": self._login, "test": self._test}
            verbs[options["verb"]](name, options)

    def _test(self, name: str, options: dict[str, Any]) -> None:
        require_sources(Cluster, [name])
        self.stdout.write("\n".join(setup.trial_of(Cluster.objects.get(name=name)).lines()))

    def _login(self, name: str, options: dict[str, Any]) -> None:
        require_sources(Cluster, [name])
        if not (cluster := Cluster.objects.get(name=name)).kubernetes_url:
            raise Refused(f"{cluster} is not a Kubernetes cluster. Change its login on its page.")
        if sum(bool(options[key]) for key in ("token_stdin", "token_file", "kubeconfig")) != 1:
            raise Refused("Give one of --token-stdin, --token-file and --kubeconfig.")
        values = {"token_file": _full_path(options["token_file"]) if options["token_file"] else ""}
        if options["token_stdin"]:
            values[kubernetes.TOKEN] = piped_secret("--token-stdin")
        values = self._from_kubeconfig(options, values) | values
        if (url := values.get("kubernetes_url", cluster.kubernetes_url)) != cluster.kubernetes_url:
            raise Refused(f"That context is for {url}, and {cluster} is at {cluster.kubernetes_url}.")
        login = {key: values[key] for key in (*kubernetes.SECRETS, "token_file") if key in values}
        setup.edit_cluster(cluster, login, audit.shell_actor())
        self.stdout.write(f"Stored the login of {cluster}. `moorage cluster test {cluster}` tries it.")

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
        values |= {key: options[key] for key in (*PLAIN_OPTIONS, *kubernetes.COLUMNS) if options[key] is not None}
        if options["cloud"]:
            if not (cloud := Cloud.objects.filter(name=clean(options["cloud"])).first()):
                raise NotFound(f"No cloud is named {options['cloud']!r}. Add it first, with `moorage cloud add`.")
            values["cloud"] = cloud
        if not options["marathon_urls"] and any(value for key, value in options.items() if key.startswith("marathon")):
            raise Refused("Marathon's login and CA need its URL: give --marathon too.")
        if options["token_stdin"]:
            values[kubernetes.TOKEN] = piped_secret("--token-stdin")
        if piped := [key for key in ("password", "marathon_password") if options[f"{key}_stdin"]]:
            flags = [f"--{key.replace('_', '-')}-stdin" for key in piped]
            values |= zip(piped, piped_secrets(*flags), strict=True)
        for key in ("token_file", "marathon_token_file"):
            if options[key]:
                values[key] = _full_path(options[key])
        if options["marathon_ca_file"]:
            values["marathon_ca_certificate"] = read_text(options["marathon_ca_file"])
        if options["ca_file"]:
            values |= {"ca_certificate": read_text(options["ca_file"]), "tls": True}
        values = self._from_kubeconfig(options, values) | values
        setup.add_cluster({**values, "name": name}, audit.shell_actor())
        self.stdout.write(f"Added the cluster {name}. `moorage sync {name}` syncs it now.")

    def _from_kubeconfig(self, options: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        if not options["kubeconfig"]:
            if options["context"]:
                raise Refused("--context picks a context from a kubeconfig: give --kubeconfig too.")
            return {}
        try:
            config = read_kubeconfig_file(options["kubeconfig"], options["context"] or "", given)
        except UnusableLogin as error:
            raise Refused(
                f"{error}. Add --token-stdin or --token-file to take only the server from this file."
            ) from None
        for warning in config.warnings:
            self.stderr.write(f"warning: {warning}")
        self.stdout.write(f"Using the context {config.context}, at {config.url}.")
        return config.cluster_fields()

    def _from_config(self, path: str) -> dict[str, Any]:
        text = read_text(path)
        try:
            config = read_cloud_config(text)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        for warning in config.warnings:
            self.stderr.write(f"warning: {warning}")
        return setup.values_of(config)


def _full_path(path: str) -> str:
    return str(Path(path).expanduser().absolute())
