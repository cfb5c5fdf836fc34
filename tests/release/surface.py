"""Lists the public surface, one fact a line. `python -m tests.release.surface` prints it."""

import inspect
import re
import subprocess
import sys
import tempfile
from enum import Enum

import click

import refusalgate
from refusalgate import demo
from refusalgate.cli import main


def python_facts():
    for module in (refusalgate, demo):
        for name in module.__all__:
            yield from _facts_of(f"{module.__name__}.{name}", getattr(module, name))


def _facts_of(name, value):
    yield name
    if inspect.isclass(value):
        if issubclass(value, Enum):
            yield from (f"{name}.{member.name} = {member.value}" for member in value)
            return
        if issubclass(value, Exception):
            return
        for attribute in dir(value):
            member = inspect.getattr_static(value, attribute)
            is_code = inspect.isfunction(member) or isinstance(member, property)
            if is_code and not attribute.startswith("_"):
                yield from _facts_of(f"{name}.{attribute}", member)
    if callable(value):
        yield from _arguments(name, value)


def _arguments(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    for position, each in enumerate(parameters):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({each.name}) is argument {position}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name}({each.name}) can be named"
        if each.default is not each.empty:
            yield f"{name}({each.name}) is optional"
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"{name} requires {required}"


def command_facts():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"refusalgate {name}"
        for each in main.get_command(context, name).params:
            if isinstance(each, click.Argument):
                yield f"refusalgate {name} {each.name.upper()}"
                continue
            for flag in (*each.opts, *each.secondary_opts):
                yield f"refusalgate {name} {flag}{'' if each.is_flag else ' VALUE'}"
                for choice in getattr(each.type, "choices", ()):
                    yield f"refusalgate {name} {flag} {choice}"


def pytest_facts():
    for option, pattern in (
        ("--help", r"(?m)^  (--refusal-[\w-]+)"),
        ("--markers", r"@pytest\.(mark\.refusal\w+)"),
        ("--fixtures", r"(?m)^(\w+)[^\n]* -- [^\n]*refusalgate/plugin"),
    ):
        with tempfile.TemporaryDirectory() as empty:
            command = [sys.executable, "-m", "pytest", option]
            printed = subprocess.run(command, cwd=empty, capture_output=True, text=True).stdout
        yield from (f"pytest {found}" for found in re.findall(pattern, printed))


def facts():
    return sorted({*python_facts(), *command_facts(), *pytest_facts()})


def key_paths(value, path=""):
    """Every key of a JSON value, such as `.comparisons[].rate.low`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    inner = (key_paths(item, f"{path}.{key}") for key, item in value.items())
    return {f"{path}.{key}" for key in value}.union(*inner)


if __name__ == "__main__":
    print("\n".join(facts()))
