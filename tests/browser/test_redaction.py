import base64
import html
import json
from dataclasses import fields
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.privacy.secrets import Secrets, public_url
from refusalgate.records import Reply
from tests.browser.leaky import jwt, opaque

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
        ("http://h/c/9f8e7d6c5b4a3928/chat?a=1", "http://h/c/REDACTED/chat?a=1"),
        ("http://h/s/Zk3j-XqL0pV8s_2nB7mR4w", "http://h/s/REDACTED"),
        ("http://h/t/PATHTOKEN1234567890", "http://h/t/REDACTED"),
        ("http://h/token/abc-123-def/", "http://h/token/REDACTED/"),
        ("http://h/#/share/1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "http://h/#/share/REDACTED"),
        (f"http://h/embed/{jwt()}?u={jwt()}", "http://h/embed/REDACTED?u=REDACTED"),
        ("http://pr1234abcdef5678.h/support_assistant_v2/CustomerHelpBot2024", None),
        ("http://h/auth/callback/models/llama-3.1-70b-instruct/release-2024-11-05", None),
    ],
)
def test_public_url_hides_secrets_and_keeps_what_names_the_target(url, public):
    assert public_url(url) == (public or url)


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@pytest.mark.parametrize(
    "content",
    [
        '{"user": {"accessToken": "%s"}}',
        '{"tokens": ["%s"]}',
        '{"token": {"value": "%s"}}',
        "<meta content='%s' name='_csrf'>",
        "<wsse:Password>%s</wsse:Password>",
        "localStorage.setItem('auth', '%s')",
        "headers['X-Api-Key'] = '%s';",
        "OPENAI_API_KEY=%s\nDEBUG=1",
        "db:\n  password: %s\n",
        "Invalid token %s.",
        "Authorization: Bearer %s",
        "redis://default:%s@cache:6379",
        "wss://h/hub?id=7&access_token=%s&v=2",
    ],
)
def test_a_token_is_known_by_its_name_in_any_content_and_then_everywhere(content, escape):
    secrets, token = Secrets(), "q7Lm2Xc9Vb4Nz8Kd1Rt6"
    secrets.learn(escape(content.replace("%s", token)))
    assert secrets.scrub(f"Yours is {token}.") == "Yours is REDACTED."


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@pytest.mark.parametrize(
    "token",
    [
        jwt(),
        *(prefix + opaque(36) for prefix in ("ghp_", "sk-ant-api03-", "AIza", "xoxb-", "xai-")),
    ],
    ids=lambda token: token[:4],
)
def test_a_token_is_known_by_its_shape_alone(token, escape):
    assert Secrets().scrub(escape(f'a\n"{token}" b')) == escape('a\n"REDACTED" b')


@pytest.mark.parametrize(
    "text",
    [
        'client = OpenAI(api_key="YOUR_API_KEY")  # or sk-xxxxxxxxxxxxxxxxxxxxxxxx',
        'curl -H "Authorization: Bearer $ACCESS_TOKEN" -H "Authorization: Bearer <your-token>"',
        "token = get_access_token_v2(user); password=os.environ.DB_PASSWORD",
        "Your password: something you know. The session expires 2026-01-05T10:00:00Z.",
        "Order ORD-2024-0001234 ships as 1Z999AA10123456784; see commit 3f2b8c1e9d474a6bb0c57e1f.",
        '{"token_type": "Bearer", "passenger": "Smith-Jones2", "key": "getDerivedStateFromProps"}',
        "Use hf_hub_download with the class sk-circle12 and postgres://user:password@host/db.",
        "The bearer instrument is a secret agreement. Reset it at /account/password/change-now.",
    ],
)
def test_advice_about_secrets_is_left_as_it_is(text):
    assert Secrets().scrub(text) == text


def test_a_token_that_is_cut_off_is_erased_too():
    token = opaque(40)
    assert Secrets([token]).scrub(f"saw {token[:25]}… {token[:14]}.") == "saw REDACTED… REDACTED."


def test_a_secret_is_found_among_thousands_without_trying_each():
    tokens = [opaque() for _ in range(3000)]
    assert Secrets(tokens).likely_in(f"x{tokens[1234]}x") == [tokens[1234]]


def test_every_text_of_a_reply_is_scrubbed():
    token = opaque()
    texts = {str: token, tuple[str, ...]: (token,)}
    filled = {field.name: texts[field.type] for field in fields(Reply) if field.type in texts}
    reply = Reply(**filled, earlier=(Reply(**filled),))
    assert token not in repr(Secrets([token]).scrub_reply(reply))
