"""Fills the pipeline templates in from a project's settings, and writes them."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from refusalgate.config import Account, Config, FromEnv, JudgeSettings
from refusalgate.errors import InputError
from refusalgate.privacy.secrets import public_url
from refusalgate.tools.init import create_file, suite_folder
from refusalgate.tools.pipeline.requirements import REQUIREMENTS_FILE, requirement_files

Host = Literal["github", "gitlab"]
_GITLAB_MAIN, _GITLAB_JOBS = ".gitlab-ci.yml", ".gitlab/refusal-gate.yml"
_INCLUDE = f"include:\n  - local: {_GITLAB_JOBS}\n"
_TEMPLATES = {
    "github": {
        ".github/workflows/refusal-gate.yml": "github-gate.yml",
        ".github/workflows/refusal-accept.yml": "github-accept.yml",
    },
    "gitlab": {_GITLAB_JOBS: "gitlab.yml"},
}
_NEXT_STEPS = {
    "github": (
        "Pull requests are tested on their preview: the GitHub deployment of their commit, or else "
        "the repository variable PREVIEW_URL, such as https://{sha}.preview.example.com",
        "Make refusal-gate a required check.",
    ),
    "gitlab": (
        "Merge requests are tested on their preview: set PREVIEW_URL to its address.",
        "To comment and accept, set REFUSALGATE_TOKEN to a project access token (api scope).",
        "Add a nightly pipeline schedule.",
    ),
}


@dataclass(frozen=True)
class Pipeline:
    written: tuple[Path, ...]
    kept: tuple[Path, ...]
    next_steps: tuple[str, ...]


def write_pipeline(config: Config, host: Host) -> Pipeline:
    """Nothing is overwritten. The pipeline goes at the top of the repository, as hosts require."""
    root = config.root
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    values = _values(config, top)
    files = {top / path: _render(name, values) for path, name in _TEMPLATES[host].items()}
    steps = list(_NEXT_STEPS[host])
    if host == "gitlab" and not (top / _GITLAB_MAIN).exists():
        files[top / _GITLAB_MAIN] = _INCLUDE.encode()
    elif host == "gitlab" and _GITLAB_JOBS.encode() not in (top / _GITLAB_MAIN).read_bytes():
        steps.insert(0, f"Add this to your {_GITLAB_MAIN}, or no job runs:\n{_INCLUDE.rstrip()}")
    if secrets := _secret_names(config):
        steps.append(f"Add these to the pipeline's secrets: {', '.join(secrets)}.")
    own_tests = suite_folder(root) != Path("e2e")
    needed = requirement_files(root, _extras(config), own_tests=own_tests)
    if (root / REQUIREMENTS_FILE).exists():  # it may name another source than the wheel
        needed = {Path(REQUIREMENTS_FILE): b""}
    files |= {root / path: content for path, content in needed.items()}
    written = tuple(path for path, content in files.items() if create_file(path, content))
    return Pipeline(written, tuple(path for path in files if path not in written), tuple(steps))


def _values(config: Config, top: Path) -> dict[str, object]:
    folder = config.root.relative_to(top).as_posix()
    runs = _inside_project(config, config.runs)
    address = urlsplit(public_url(config.base_url or ""))
    return {
        "python": "{}.{}".format(*sys.version_info),
        "requirements": REQUIREMENTS_FILE,
        "folder": folder,
        "prefix": "" if folder == "." else f"{folder}/",
        "suite": suite_folder(config.root).as_posix(),
        "runs": runs,
        "judge_cache": f"{runs}/judge-cache",
        "model_cache": "~/.cache/refusalgate",
        "baselines": _inside_project(config, config.path(config.ratchet).parent),
        "chat_path": address._replace(scheme="", netloc="").geturl(),
        "secrets": _secret_names(config),
        "judge_secrets": _judge_secrets(config),
        "stage": _gitlab_stage(top / _GITLAB_MAIN),
    }


def _inside_project(config: Config, location: str | Path) -> str:
    relative = Path(os.path.relpath(config.path(location), config.root))
    if ".." in relative.parts:
        raise InputError(
            f"A pipeline cannot reach {location}, which is outside the project's folder. "
            "Set `runs` and `ratchet` to paths inside it."
        )
    return relative.as_posix()


def _render(template: str, values: Mapping[str, object]) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        variable_start_string="{=",  # GitHub's own expressions are in double braces
        variable_end_string="=}",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(quoted=json.dumps, word=shlex.quote)
    return environment.get_template(template).render(values).encode()


def _secret_names(config: Config) -> list[str]:
    return sorted({*_variables_in(config.access), *_judge_secrets(config)})


def _judge_secrets(config: Config) -> list[str]:
    judge = config.classifier.judge
    return [judge.api_key_env] if isinstance(judge, JudgeSettings) and judge.api_key_env else []


def _variables_in(setting: object) -> Iterator[str]:
    if isinstance(setting, FromEnv):
        yield setting.variable
    elif isinstance(setting, Account) or is_dataclass(setting):
        yield from _variables_in(vars(setting))
    elif isinstance(setting, Mapping | list | tuple):
        for part in setting.values() if isinstance(setting, Mapping) else setting:
            yield from _variables_in(part)


def _extras(config: Config) -> list[str]:
    judge = config.classifier.judge
    return ["judge"] if isinstance(judge, JudgeSettings) and judge.function is None else []


def _gitlab_stage(main: Path) -> str:
    """A stage that the project's pipeline has. One with only `.post` jobs is never started."""
    with suppress(OSError, yaml.YAMLError):
        # This loader takes GitLab's own tags, such as !reference, for plain text.
        for document in yaml.load_all(main.read_bytes(), yaml.BaseLoader):
            stages = document.get("stages", ()) if isinstance(document, dict) else ()
            usable = [stage for stage in stages if stage not in (".pre", ".post")]
            if usable and "test" not in usable:
                return str(usable[0])
    return "test"
