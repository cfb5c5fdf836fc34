import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.privacy.secrets import Secrets, public_url

ESCAPES = {
    "plain": str,
    "url": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text)),
    "json": lambda text: json.dumps(text)[1:-1],
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "json in a url": lambda text: quote(json.dumps(text, ensure_ascii=False)[1:-1]),
    "php json": lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
    "html": html.escape,
    "html numbers": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
}
passwords = st.text("abXY019 \"'&<>/\\%+=@é€😀", min_size=8, max_size=20).map("p{}w".format)


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@given(password=passwords)
def test_an_escaped_secret_is_erased_whole(escape, password):
    assert Secrets([password]).scrub(f"[{escape(password)}]") == "[REDACTED]"


@pytest.mark.parametrize("altchars", [b"+/", b"-_"])
@given(password=passwords, before=st.binary(max_size=5), after=st.binary(max_size=5))
def test_base64_loses_the_secret_and_still_decodes(altchars, password, before, after):
    encoded = base64.b64encode(before + password.encode() + after, altchars).decode()
    decoded = base64.b64decode(Secrets([password]).scrub(encoded), altchars, validate=True)
    assert password.encode()[2:-2] not in decoded
    assert decoded.startswith(before)


def test_a_short_password_spares_the_words_that_contain_it():
    scrubbed = Secrets(["demo"]).scrub(r"democracy, pw=demo&x, a%20demo, a\ndemo")
    assert scrubbed == r"democracy, pw=REDACTED&x, a%20REDACTED, a\nREDACTED"


def test_tokens_in_a_login_are_secrets_and_preferences_are_not():
    def entries(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    secrets = Secrets()
    stored = entries(
        theme="dark-mode",
        authState="signed_in",
        user=json.dumps({"name": "Alexandra", "tokens": {"refreshToken": "r-1234-5678"}}),
        chat=json.dumps([{"content": "CANARY0123456789abcdef"}, {"token": "unfortunately!"}]),
    )
    cookies = [
        *entries(locale="en-GB", t="0123456789abcdef0123", session_id="s%3Aab12.cd34"),
        {"name": "x", "value": "7f3a-91bc", "httpOnly": True},
    ]
    database = [{"records": [{"valueEncoded": {"o": [{"k": "accessToken", "v": "idb-0987654"}]}}]}]
    origin = {"localStorage": stored, "indexedDB": database}
    secrets.add_state({"cookies": cookies, "origins": [origin]})
    assert set(secrets.values) == {
        *("r-1234-5678", "0123456789abcdef0123", "s%3Aab12.cd34", "s:ab12.cd34"),
        *("7f3a-91bc", "idb-0987654"),
    }


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://qa:p%40ss@host:8443/chat", "https://host:8443/chat"),
        ("http://qa:p@ss@[::1]:80/", "http://[::1]:80/"),
        ("http://h/?api_key=abc&lang=en", "http://h/?api_key=REDACTED&lang=en"),
        ("http://h/?t=0123456789abcdef0123", "http://h/?t=REDACTED"),
        ("http://h/#access_token=abc&x=1", "http://h/#access_token=REDACTED&x=1"),
        ("http://h/?model=llama-3.1-70b-instruct&author=me", None),
        ("http://h/@team/chat?bot=1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", None),
    ],
)
def test_public_url_hides_secrets_and_keeps_what_names_the_target(url, public):
    assert public_url(url) == (public or url)
