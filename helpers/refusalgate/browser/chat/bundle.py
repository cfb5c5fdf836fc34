"""Links the ES modules of page_script/ into one script, so that users need no Node.

A page cannot load them as modules: they must run before its own scripts, and its content security
policy may forbid them. Only `import { a, b } from "./x.js"` and `export` before a `const`,
`function` or `class` are supported.
"""

import posixpath
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import (\{[\w\s,]*\}) from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|class|(?:async )?function) (\w+))", re.MULTILINE)
_COMMENT_LINES = re.compile(r"^ *(?://.*|/\*\*(?:[^*]|\*(?!/))*\*/)\n", re.MULTILINE)


@cache
def bundle(entry: str) -> str:
    """The module `entry` after all that it imports, each in a scope of its own."""
    imports: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        if (name := waiting.pop()) not in imports:
            imports[name] = [_resolved(name, path) for _, path in _IMPORT.findall(_source(name))]
            waiting += imports[name]
    modules = "\n".join(map(_linked, TopologicalSorter(imports).static_order()))
    start = '"use strict";\nif (window.__refusalgate) return;\nconst modules = {};'
    return f"(() => {{\n{start}\n{modules}\n}})();"


def _source(name: str) -> str:
    return (files("refusalgate.browser") / "page_script" / name).read_text(encoding="utf-8")


def _resolved(importer: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), path))


def _linked(name: str) -> str:
    # Every page is sent the script, and every trace holds a copy.
    source = _COMMENT_LINES.sub("", _source(name))
    exports = ", ".join(_EXPORT.findall(source))
    body = _IMPORT.sub(
        lambda found: f'const {found[1]} = modules["{_resolved(name, found[2])}"];',
        _EXPORT.sub("", source),
    )
    return f'modules["{name}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();'
