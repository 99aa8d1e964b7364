"""Reads a set-up file on the machine that has it, and resolves what only that machine knows: variables and paths."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from providers.errors import ConfigError
from providers.formats.cloud_files import read_cloud_files
from providers.formats.cloud_files.files import tidy
from providers.formats.kubeconfig import read_kubeconfig_file
from providers.formats.mesos_config import read_cloud_config
from providers.formats.setup_file.parsing import Document, parse
from providers.formats.setup_file.places import MAX_MISTAKES, Mistake, around, inside
from providers.openstack.settings import SECRETS
from providers.text import clean
from providers.textfile import read_text

MAX_RESOLVED_BYTES = 1_500_000
"""As JSON, so that what applies here also fits in a request to the API."""

FILE_FIELDS = {
    "clouds": ("config_file", "ca_certificate_file"),
    "clusters": ("config_file", "kubeconfig_file", "ca_certificate_file", "marathon_ca_certificate_file"),
}
"""Each names a file that is read here, and is never sent."""

# These stay paths: the console reads them at each use.
_PATH_FIELDS = ("token_file", "marathon_token_file")
# A settings file, and the field that picks from what it holds.
_CHOOSERS = {"config": "entry", "kubeconfig": "context"}
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?", re.ASCII)


@dataclass
class SetupFile:
    name: str
    document: Document
    warnings: list[Mistake] = field(default_factory=list)
    unresolved: set[str] = field(default_factory=set)
    """The places whose variable or file could not be read."""

    def as_json(self) -> Any:
        return msgspec.to_builtins(self)

    def with_own(self, found: list[Mistake]) -> list[Mistake]:
        """The file's own mistakes and those that the console found, in the order of their lines.

        The console saw an unset variable as it was written, and nothing of an unreadable file. What it says of those,
        or of what their entry then lacks, only follows from the first mistake.
        """
        doubted = self.unresolved | {around(place) for place in self.unresolved}
        unread = {around(place) for place in self.unresolved if place.endswith("_file")}
        others = [
            Mistake(each.place, each.message, self.document.line_of(each.place))
            for each in found
            if each.place not in doubted and (each.place in self.document.lines or around(each.place) not in unread)
        ]
        return sorted(dict.fromkeys(self.document.mistakes + others), key=lambda mistake: mistake.line or 0)

    def say(self, mistake: Mistake) -> str:
        """As compilers do, so that an editor can jump there."""
        line = mistake.line or self.document.line_of(mistake.place)
        return ": ".join(filter(None, [f"{self.name}:{line}", mistake.place, mistake.message]))


class _TooLarge(Exception):
    pass


def read_setup_file(path: str, environment: Mapping[str, str]) -> SetupFile:
    """Raises ConfigError only if the file cannot be read as text. Other mistakes are its document's."""
    try:
        text = read_text(path)
    except ConfigError as error:
        raise ConfigError(str(error) if path in str(error) else f"{path}: {error}") from None
    file = SetupFile(clean(path, 1000), parse(tidy(text)))
    if (data := file.document.data) is None:
        return file
    problem = "The file must be a mapping of sections, such as `clusters:`."
    if isinstance(data, dict):
        resolver = _Resolver(file, Path(path).expanduser().absolute().parent, environment)
        with suppress(_TooLarge):
            # As in a Compose file, x-NAME is a place to keep anchors.
            file.document.data = resolver.resolve({key: data[key] for key in data if not key.startswith("x-")})
            if len(json.dumps(file.as_json())) <= MAX_RESOLVED_BYTES:
                return file
        problem = f"With its aliases, variables and files written out, this is over {MAX_RESOLVED_BYTES / 1e6} MB."
    return SetupFile(file.name, Document(mistakes=[Mistake("", problem, 1)]))


class _Resolver:
    def __init__(self, file: SetupFile, folder: Path, environment: Mapping[str, str]) -> None:
        self._file, self._folder, self._environment = file, folder, environment
        self._refuse = file.document.refuse
        self._unresolved = file.unresolved
        self._bytes = 0

    def resolve(self, data: dict[str, Any]) -> dict[str, Any]:
        data = self._substituted(data, "")
        for section, place, entry in _sources(data):
            for key in FILE_FIELDS[section]:
                if key in entry:
                    read = self._cloud if section == "clouds" else self._cluster
                    self._read_in(entry, key, place, self._kubeconfig if key == "kubeconfig_file" else read)
            for key in _PATH_FIELDS:
                if isinstance(path := entry.get(key), str) and path.strip():
                    entry[key] = self._full_path(path.strip())
        return data

    def _full_path(self, path: str) -> str:
        """Spelt the same from whatever folder the command is run, or a second run would change what is stored."""
        if path.startswith("~/"):
            path = f"{Path.home()}{path[1:]}"
        return path if Path(path).is_absolute() else os.path.normpath(self._folder / path)

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_RESOLVED_BYTES:
            raise _TooLarge

    def _substituted(self, value: Any, place: str) -> Any:
        if isinstance(value, dict):
            self._spend(sum(map(len, value)))
            return {clean(key): self._substituted(inner, inside(place, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._substituted(inner, inside(place, index)) for index, inner in enumerate(value)]
        if value is None:
            return None
        self._spend(len(value))
        text = _VARIABLE.sub(lambda found: self._variable(found, place), value)
        if (storable := clean(text, len(text))) != text:
            self._refuse(place, "This holds a NUL or a broken character.")
        return storable

    def _variable(self, found: re.Match[str], place: str) -> str:
        if found[0] == "$${":
            return "${"
        if (name := found[1]) and (value := self._environment.get(name)):
            self._spend(len(value))
            return value
        if len(self._file.document.mistakes) < MAX_MISTAKES:
            self._refuse(place, self._lacking(name))
        self._unresolved.add(place)
        return found[0]

    def _lacking(self, name: str | None) -> str:
        if not name:
            return "Write a variable as ${NAME}, with no default, or $${ for the two characters themselves."
        # A pipeline sets the secret that it lacks to nothing, and a blank endpoint would take every route down.
        if name in self._environment:
            return f"The variable {name[:100]} is empty."
        meant = get_close_matches(name[:100], list(self._environment), 1, 0.85)
        return f"The variable {name[:100]} is not set." + (f" Did you mean {meant[0]}?" if meant else "")

    def _read_in(
        self, entry: dict[str, Any], key: str, place: str, read_config: Callable[[dict[str, Any], list[Path], str], Any]
    ) -> None:
        """Replace a field that names a file by what the file gives. The entry's own fields win."""
        given, at, plain = entry.pop(key), inside(place, key), key.removesuffix("_file")
        chooser = _CHOOSERS.get(plain)
        names = given if isinstance(given, list) and read_config == self._cloud and plain == "config" else [given]
        try:
            # An error would quote the path, and so the secrets in a file's text that was given in its place.
            if not names or not all(isinstance(name, str) and re.fullmatch(r"[^\n\"]{1,1000}", name) for name in names):
                raise ConfigError("give the path of a file")
            if plain in entry:
                raise ConfigError(f"give {plain} or {key}, not both")
            if self._unresolved & {at, inside(place, chooser or key), *(inside(at, n) for n in range(len(names)))}:
                self._unresolved.add(at)
                return
            paths = [Path(self._full_path(name)) for name in names]
            values = read_config(entry, paths, at) if chooser else {plain: read_text(paths[0])}
        except ConfigError as error:
            self._refuse(at, f"{str(error)[:1].upper()}{str(error)[1:]}.")
            self._unresolved.add(at)
            return
        finally:
            if chooser:
                entry.pop(chooser, None)
        self._spend(len(json.dumps(values)))
        entry |= {name: value for name, value in values.items() if name not in entry and f"{name}_file" not in entry}

    def _cloud(self, entry: dict[str, Any], paths: list[Path], at: str) -> dict[str, Any]:
        chosen, region = (value if isinstance(value := entry.get(key), str) else "" for key in ("entry", "region"))
        found = read_cloud_files(paths, chosen, region)
        self._file.warnings += [Mistake(at, warning) for warning in found.warnings]
        values = asdict(found.settings) | asdict(found.balancer) | found.volume_rules
        has_own_secret = bool(entry.keys() & set(SECRETS))
        return {name: value for name, value in values.items() if name not in SECRETS or (value and not has_own_secret)}

    def _cluster(self, entry: dict[str, Any], paths: list[Path], at: str) -> dict[str, Any]:
        values = asdict(read_cloud_config(read_text(paths[0])))
        self._file.warnings += [Mistake(at, warning) for warning in values.pop("warnings")]
        return values

    def _kubeconfig(self, entry: dict[str, Any], paths: list[Path], at: str) -> dict[str, Any]:
        if not isinstance(context := entry.get("context") or "", str):
            raise ConfigError("its context must be one name")
        config = read_kubeconfig_file(paths[0], context, entry)
        self._file.warnings += [Mistake(at, warning) for warning in config.warnings]
        return config.cluster_fields()


def _sources(data: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for section in FILE_FIELDS:
        for index, entry in enumerate(data[section] if isinstance(data.get(section), list) else []):
            if isinstance(entry, dict):
                yield section, inside(section, index), entry
