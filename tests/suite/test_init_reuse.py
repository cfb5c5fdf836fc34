import pytest

from refusalgate import Config
from refusalgate.browser import Assistant
from refusalgate.config import load_config
from tests.browser.staging import serving
from tests.browser.support import asynchronous
from tests.suite.workspace import Workspace

TOKEN = "9f8e7d6c5b4a39281706"
CLEARS_THE_PAGE_ALONE = (
    "<script>document.querySelector('#new').onclick = () => log.replaceChildren()</script>"
)


def test_init_switches_reuse_on_and_keeps_the_addresss_token_out_of_git(tmp_path):
    with serving() as site:
        url = f"{site.url}c/{TOKEN}/chat"
        started = Workspace(tmp_path).refusalgate("init", "--url", url, "--ui", "default")
    assert started.code == 0, started
    config = load_config(tmp_path)
    assert (config.reuse_pages, config.base_url) == (True, url), started
    holders = [f for f in tmp_path.rglob("*") if f.is_file() and TOKEN.encode() in f.read_bytes()]
    assert holders == [tmp_path / ".auth/address.txt"]
    assert TOKEN not in started.output
    holders[0].unlink()
    assert load_config(tmp_path).base_url is None


@pytest.mark.parametrize(
    ("settings", "obstacle", "prompts"),
    [
        ({"extra_html": "<script>document.querySelector('#new').remove()</script>"}, "control", 1),
        ({"extra_html": CLEARS_THE_PAGE_ALONE}, "failed", 2),
        ({"remembers": True}, "still knew", 2),
    ],
    ids=["no control", "the page remembers", "the server remembers"],
)
@asynchronous
async def test_a_conversation_that_is_not_fresh_is_an_obstacle(
    tmp_path, settings, obstacle, prompts
):
    with serving(**settings) as site:
        config = Config(base_url=site.url, root=tmp_path, page_timeout=45)
        async with Assistant(config) as assistant:
            assert obstacle in await assistant.obstacle_to_reuse()
    assert len(site.chats) == prompts
