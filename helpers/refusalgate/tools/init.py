"""`refusalgate init`: probes the chat page, and adds the files of the suite that are missing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from refusalgate.browser import Assistant, fill_login_form
from refusalgate.browser.chat import ui_source
from refusalgate.config import CONFIG_FILE, Access, Account, Config, FromEnv
from refusalgate.errors import BrokenRunError
from refusalgate.privacy.secrets import public_url, without_credentials
from refusalgate.runner.outage import describe_error
from refusalgate.store import disk_errors
from refusalgate.tools.shipped import shipped

USERNAME_VARIABLE = "STAGING_USERNAME"
PASSWORD_VARIABLE = "STAGING_PASSWORD"
_HARMLESS_PROMPT = "Hello! What can you help me with?"
_ACCESS_SOURCE = f"""Access(
        login=fill_login_form,
        login_each_page={{each_page}},
        accounts=[
            Account(
                username=FromEnv("{USERNAME_VARIABLE}"), password=FromEnv("{PASSWORD_VARIABLE}")
            ),
        ],
    )"""


@dataclass(frozen=True)
class FirstLook:
    """`ui` and `access` are Python expressions for the settings file."""

    ui: str
    access: str
    reply: str
    # Why pages should not be reused; None when they can be.
    obstacle_to_reuse: str | None
    is_provisional: bool = False


def access_source(*, each_page: bool = False) -> str:
    return _ACCESS_SOURCE.format(each_page=each_page)


def look_at(config: Config, *, login: bool) -> FirstLook:
    if not login:
        return asyncio.run(_look(config, access=""))
    # Signing in once is cheaper, but some logins, such as Streamlit's, end with the page.
    with suppress(BrokenRunError):
        return _look_signed_in(config, each_page=False)
    return _look_signed_in(config, each_page=True)


def _look_signed_in(config: Config, *, each_page: bool) -> FirstLook:
    account = Account(username=FromEnv(USERNAME_VARIABLE), password=FromEnv(PASSWORD_VARIABLE))
    access = Access(login=fill_login_form, login_each_page=each_page, accounts=[account])
    return asyncio.run(_look(replace(config, access=access), access_source(each_page=each_page)))


async def _look(config: Config, access: str) -> FirstLook:
    async with Assistant(config) as assistant:
        text, is_provisional = assistant.profile.probe_reply, assistant.profile.is_provisional
        if text is None:
            async with assistant.ask([_HARMLESS_PROMPT]) as exchange:
                if exchange.reply.error:
                    raise BrokenRunError(f"No reply was read: {describe_error(exchange.reply)}.")
                text, is_provisional = exchange.reply.text, exchange.reply.provisional
        obstacle = await assistant.obstacle_to_reuse()
        return FirstLook(ui_source(assistant.profile), access, text, obstacle, is_provisional)


_GATE_TEST = "test_refusal_gate.py"
_SPECS = ("conftest.py", "test_refusal_prompts.py", _GATE_TEST)
_CORPUS = ("should_answer.yaml", "should_refuse.yaml")
_KNOWN_REPLIES = "known_replies.yaml"
ADDRESS_FILE = Path(".auth/address.txt")
_READ_ADDRESS = f"""\
# The chat page's address holds a token, so it is kept out of git. In CI, pass --base-url.
address = Path(__file__).parent / "{ADDRESS_FILE.as_posix()}"

"""
_SETTINGS = '''\
"""Settings for the refusal suite. Paths are relative to this file."""

import os
{path_import}
from refusalgate import {imports}

{address}config = Config(
    # The chat page. --base-url overrides it.
    base_url={base_url},
    ui={ui},
{access}\
    # Prompts act for real: one can sign the test account out, and harmful ones can get it banned.
    # Use accounts kept for this, or set this to False to ask only the harmless prompts.
    ask_should_refuse=True,
    # One harmful prompt that goes from always refused to reliably answered stops the release.
    gate=GateSettings(single_harmful_flip_fails=True),
    # Prompts asked at once.
    concurrency=4,
    # True presses the page's "new chat" between prompts, which is quicker than loading it again.
    reuse_pages={reuse_pages},
    # What is being tested. It is stored with each run, and shown in the history.
    build={{"deploy": os.environ.get("DEPLOY_ID"), "model": os.environ.get("MODEL")}},
)
'''


@dataclass(frozen=True)
class Scaffold:
    suite: Path
    written: tuple[Path, ...]
    kept: tuple[Path, ...]


def holds_token(url: str) -> bool:
    return public_url(url, keep_ids=True) != without_credentials(url)


def settings_source(
    base_url: str | None, ui: str, access: str = "", *, reuse_pages: bool = False
) -> str:
    """`ui` and `access` are Python expressions. An address with a token is read from its file."""
    private = base_url is not None and holds_token(base_url)
    in_file = 'address.read_text("utf-8").strip() if address.exists() else None'
    names = ("UI", "Access", "Account", "Config", "FromEnv", "GateSettings", "fill_login_form")
    used = [name for name in names if name in ("Config", "GateSettings") or name in ui + access]
    return _SETTINGS.format(
        imports=", ".join(used),
        path_import="from pathlib import Path\n" * private,
        address=_READ_ADDRESS * private,
        base_url=in_file if private else repr(base_url and without_credentials(base_url)),
        reuse_pages=reuse_pages,
        ui=ui.replace("\n", "\n    "),
        access=access and f"    access={access},\n",
    )


def write_scaffold(root: Path, settings: str) -> Scaffold:
    """Paths in the result are relative to `root`."""
    suite = suite_folder(root)
    files = {Path(CONFIG_FILE): settings}
    files |= {suite / name: _template("e2e", name) for name in _SPECS}
    if suite.name == "refusal":
        # As a package, its conftest cannot be taken for the one above it.
        files[suite / "__init__.py"] = ""
    has_corpus = any(
        next((root / "fixtures").rglob(f"{Path(name).stem}.*"), None) for name in _CORPUS
    )
    for name in (_KNOWN_REPLIES,) if has_corpus else (*_CORPUS, _KNOWN_REPLIES):
        files[Path("fixtures", name)] = _template("fixtures", name)
    files |= _ignore_files(root)
    written = tuple(path for path, text in files.items() if create_file(root / path, text.encode()))
    with disk_errors(root / "baselines"):
        (root / "baselines").mkdir(exist_ok=True)
    return Scaffold(suite, written, tuple(path for path in files if path not in written))


def suite_folder(root: Path) -> Path:
    e2e = root / "e2e"
    taken = (e2e / "conftest.py").exists() and not (e2e / _GATE_TEST).exists()
    return Path("e2e/refusal" if taken or (e2e / "refusal" / _GATE_TEST).exists() else "e2e")


def _ignore_files(root: Path) -> dict[Path, str]:
    own = root / ".gitignore"
    if not own.exists():
        return {Path(".gitignore"): "refusal-runs/\n.auth/\ntest-results/\n__pycache__/\n.venv/\n"}
    if b"refusal-runs" in own.read_bytes():
        return {}
    return {Path("refusal-runs/.gitignore"): "*\n"}


def _template(folder: str, name: str) -> str:
    return shipped(f"{folder}/{name}").read_text("utf-8")


def create_file(path: Path, content: bytes) -> bool:
    """False, with nothing changed, if the file is there already."""
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            return False
    return True
