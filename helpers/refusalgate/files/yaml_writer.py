"""Writes YAML that reads back the same, and that reads well in a diff."""

import re
from typing import Any

import yaml

_RARE_LINE_BREAK = re.compile("[\x85\u2028\u2029]")


def yaml_text(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # In any other style, YAML would read the rarer line breaks back as spaces.
        style = '"' if _RARE_LINE_BREAK.search(data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
