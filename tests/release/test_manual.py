"""The manual is reachable from an installed package, which has no docs/ folder beside it."""

import ast
import re

from click.testing import CliRunner

from refusalgate.cli import main
from tests.suite.workspace import CHECKOUT


def docs(*arguments):
    return CliRunner().invoke(main, ["docs", *arguments])


def messages():
    """Every string in the source but the docstrings."""
    for file in (CHECKOUT / "helpers").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                yield str(node.value)


def test_pages_are_listed_and_printed():
    assert re.search(r"(?m)^formats +File formats$", docs().output)
    page = (CHECKOUT / "docs/formats.md").read_text("utf-8")
    assert docs("formats").output == docs("docs/formats.md").output == page


def test_an_unknown_page_names_the_known_ones():
    done = docs("stageing")
    assert (done.exit_code, "staging" in done.output) == (2, True)


def test_messages_point_to_pages_by_the_command():
    text = "\n".join(messages())
    assert re.findall(r"docs/[\w-]+\.md", text) == []
    pages = set(re.findall(r"refusalgate docs ([\w-]+)", text))
    assert pages
    assert [page for page in pages if docs(page).exit_code] == []
