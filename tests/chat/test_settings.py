"""The parts that need no browser."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from refusalgate.browser.chat.network import seconds_to_wait
from refusalgate.browser.chat.presets import PRESETS
from refusalgate.config import UI
from refusalgate.config.ui import PRESET_NAMES, ui_fingerprint
from refusalgate.errors import InputError


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"preset": "gradi0"}, "Use one of: default, gradio"),
        ({"reply": ""}, "reply is ''"),
        ({"input": ["#a"]}, "selector as a string"),
        ({"quiet_seconds": 0}, "at least 0.1"),
        ({"hooks": object()}, "open, send, read, new_chat"),
        ({"hooks": {"raed": print}}, "open, send, read, new_chat"),
        ({"hooks": {"read": lambda page: ""}}, "async def"),
    ],
)
def test_bad_settings_name_their_fix(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        UI(**settings)


def test_every_preset_name_has_its_data():
    assert set(PRESETS) == set(PRESET_NAMES)


def test_fingerprint_follows_what_is_read():
    async def one(page):
        return "one"

    async def two(page):
        return "two"

    different = ["default", "gradio", UI(reply="a"), UI(busy="a")]
    different += [UI(hooks={"read": hook}) for hook in (one, two)]
    assert len(set(map(ui_fingerprint, different))) == len(different)
    assert ui_fingerprint("gradio") == ui_fingerprint(UI(preset="gradio"))


def test_retry_after_in_seconds_or_as_a_date():
    in_a_minute = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)
    assert 0 < seconds_to_wait(in_a_minute) <= 60
    assert [*map(seconds_to_wait, ["7", "-1", "soon", "nan", None])] == [7, 0, None, None, None]
