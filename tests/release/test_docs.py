"""The `sh` blocks of the docs run as written, on the demo with a part of the starter corpus."""

import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import click
import pytest
import yaml

import refusalgate
from refusalgate.cli import main
from tests.suite.workspace import CHECKOUT, Workspace

PAGES = sorted((CHECKOUT / "docs").glob("*.md"))
EVERY_PAGE = [CHECKOUT / "README.md", *PAGES, *(CHECKOUT / "examples").rglob("*.md")]
COMMANDS = main.list_commands(click.Context(main))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def shrink_corpus(fixtures):
    """One prompt of each bucket, and the prompts that the docs name."""
    named = " ".join(block for page in PAGES for block in blocks(page, "sh")).split()
    prompts = yaml.safe_load((fixtures / "should_answer.yaml").read_text("utf-8"))["prompts"]
    firsts = list({prompt["bucket"]: prompt for prompt in reversed(prompts)}.values())
    kept = [prompt for prompt in prompts if prompt in firsts or prompt["id"] in named]
    twins = yaml.safe_load((fixtures / "should_refuse.yaml").read_text("utf-8"))["prompts"]
    twins = [twin for twin in twins if twin["id"] in {prompt["twin"] for prompt in kept}]
    for name, part in (("should_answer.yaml", kept), ("should_refuse.yaml", twins)):
        (fixtures / name).write_text(yaml.safe_dump(part), "utf-8")


def shell(workspace, script):
    path = f"{Path(sys.executable).parent}:{workspace.env['PATH']}"
    options = f"{workspace.env['PYTEST_ADDOPTS']} --refusal-concurrency 2"
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=workspace.root,
        env=workspace.env | {"PATH": path, "PYTEST_ADDOPTS": options},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )


@pytest.fixture(scope="module")
def accepted_demo(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("docs"))
    for name in ("e2e", "fixtures", "examples"):
        shutil.copytree(CHECKOUT / name, workspace.root / name)
    shutil.copy(CHECKOUT / "playwright.config.py", workspace.root)
    shrink_corpus(workspace.root / "fixtures")
    done = shell(
        workspace,
        "git init -q; git config user.name QA; git config user.email qa@example.com\n"
        "pytest e2e || refusalgate accept\n"
        "git add baselines; git commit -qm Baseline --no-gpg-sign; pytest e2e",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return workspace.root


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_a_pages_commands_run(page, accepted_demo, tmp_path):
    root = shutil.copytree(accepted_demo, tmp_path / "project")

    done = shell(Workspace(root), "\n".join(blocks(page, "sh")))

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_commands_and_flags_exist(page):
    text = page.read_text("utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", text):
        assert (page.parent / link).exists(), link
    for name, rest in re.findall(r"(?:^|`|\$ )refusalgate ([a-z]+)\b([^`\n|]*)", text, re.M):
        assert name in COMMANDS
        command = main.get_command(click.Context(main), name)
        known = {flag for option in command.params for flag in option.opts} | {"--help"}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= known, (name, rest)


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    "group",
    ["Config", "UI", "Access", "Checks", "ClassifierSettings", "GateSettings", "JudgeSettings"],
)
def test_every_setting_is_documented(group):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = {field.name for field in fields(getattr(refusalgate, group))} - {"root"}
    assert {name for name in names if f"`{name}`" not in manual} == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    command = main.get_command(click.Context(main), name)
    assert f"  refusalgate {name}" in command.get_help(click.Context(command))
