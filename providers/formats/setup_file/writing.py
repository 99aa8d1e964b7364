"""Writes a set-up as YAML that reads back as it was."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from providers.text import for_terminal


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Only double quotes can spell out an odd character, and keep a line end other than \n.
    style = '"' if not text.replace("\n", "").isprintable() or "${" in text else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.SequenceNode:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, all(isinstance(item, str) for item in items))


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def escaped(text: str) -> str:
    """The text as it must be written for none of it to be taken for a variable."""
    return text.replace("${", "$${")


def write_setup_file(sections: Mapping[str, Any], comments: Iterable[str] = ()) -> str:
    """The texts in `sections` must be `escaped` already, but for their variables."""
    head = "".join(f"# {line}".rstrip() + "\n" for each in comments for line in for_terminal(each).splitlines() or [""])
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1 << 30}
    return head + str(yaml.dump(dict(sections), Dumper=_Dumper, **options))
