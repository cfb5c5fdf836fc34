import functools
import json
import stat
import subprocess
from pathlib import Path

import pytest

from refusalgate import Access, Account, Config, FromEnv
from refusalgate.browser import Assistant
from refusalgate.browser.auth.saved_login import read_login, write_login
from refusalgate.errors import InputError
from tests.browser.staging import sign_in

SAMPLE = Path(__file__).with_name("samples") / "login-v1.json"


async def needs_three(page, account, more): ...


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"login": lambda page: None}, "async def login"),
        ({"login": "hunter2"}, "async def login"),
        ({"login": needs_three}, r"\(page\) or \(page, account\)"),
        ({"login_each_page": True}, "needs a hook"),
        ({"accounts": ["qa-1"]}, "must be a list"),
        ({"accounts": [Account("a"), Account("a")]}, "Two accounts"),
        ({"basic_auth": "qa:hunter2"}, "list or tuple"),
        ({"basic_auth": ("hunter2",)}, "Write basic_auth"),
        ({"headers": {"X-Key": None}}, "FromEnv"),
        ({"headers": {"X-Key: hunter2": ""}}, "not a header's name"),
        ({"origins": ["api.example.com"]}, "in full"),
        ({"secrets": "hunter2"}, "list or tuple"),
    ],
)
def test_a_wrong_setting_is_explained_without_quoting_it(settings, advice):
    with pytest.raises(InputError, match=advice) as raised:
        Access(**settings)
    assert "hunter2" not in str(raised.value)


def test_a_hook_may_be_a_partial():
    assert Access(login=functools.partial(needs_three, more=1)).login


def test_printing_the_settings_shows_no_secret():
    accounts = [Account("qa", password="hunter2")]
    access = Access(
        login=sign_in, accounts=accounts, basic_auth=("qa", "hunter2"), headers={"K": "hunter2"}
    )
    assert "hunter2" not in repr(Config(access=access))


def test_a_missing_variable_is_named_only_once_the_browser_needs_it():
    access = Access(headers={"X-Key": FromEnv("NO_SUCH_STAGING_KEY")})
    config = Config(base_url="http://127.0.0.1/", access=access)
    with pytest.raises(InputError, match="NO_SUCH_STAGING_KEY is not set"):
        Assistant(config)


def test_version_1_of_a_saved_login_opens():
    assert read_login(SAMPLE)["origins"][0]["sessionStorage"][0]["value"] == "sample-token"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("", "refusalgate auth"),
        ("[]", "refusalgate auth"),
        ('{"cookies": [1], "origins": []}', "refusalgate auth"),
        ('{"version": 2}', "Upgrade"),
    ],
)
def test_an_unreadable_login_says_what_to_do(tmp_path, content, advice):
    (tmp_path / "login.json").write_text(content)
    with pytest.raises(InputError, match=advice):
        read_login(tmp_path / "login.json")


@pytest.mark.parametrize("folder", [".auth", "."])
def test_a_saved_login_is_private_and_git_ignores_nothing_else(tmp_path, folder):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True)

    git("init", "--quiet")
    (tmp_path / "mine.json").write_text("{}")
    file = tmp_path / folder / "default.json"
    write_login(file, read_login(SAMPLE))
    assert json.loads(file.read_text()) == json.loads(SAMPLE.read_text())
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    untracked = git("status", "--porcelain", "--untracked-files")
    assert "mine.json" in untracked
    assert "default.json" not in untracked
