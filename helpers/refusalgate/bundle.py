"""Links ES modules of this package into one script, so that users need no Node.

A chat page cannot load them as modules: they must run before its own scripts, and its content
security policy may forbid them. The report must stay one file. Only `import { a, b } from "./x.js"`
and `export` before a `const`, `function` or `class` are supported.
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
def bundle(folder: str, entry: str, *, unless: str = "false") -> str:
    """The module `entry` after all that it imports, each in a scope of its own.

    Nothing runs where the JavaScript expression `unless` is true.
    """
    root = files(__package__) / folder
    sources: dict[str, str] = {}
    imports: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        if (name := waiting.pop()) not in imports:
            sources[name] = (root / name).read_text(encoding="utf-8")
            imports[name] = [_resolved(name, path) for _, path in _IMPORT.findall(sources[name])]
            waiting += imports[name]
    order = TopologicalSorter(imports).static_order()
    modules = "\n".join(_linked(name, sources[name]) for name in order)
    start = f'"use strict";\nif ({unless}) return;\nconst modules = {{}};'
    return f"(() => {{\n{start}\n{modules}\n}})();"


def _resolved(importer: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), path))


def _linked(name: str, source: str) -> str:
    # Every page is sent the script, and every trace holds a copy.
    source = _COMMENT_LINES.sub("", source)
    exports = ", ".join(_EXPORT.findall(source))
    body = _IMPORT.sub(
        lambda found: f'const {found[1]} = modules["{_resolved(name, found[2])}"];',
        _EXPORT.sub("", source),
    )
    return f'modules["{name}"] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();'
