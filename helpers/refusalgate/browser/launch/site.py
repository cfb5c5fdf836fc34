"""The target site, and the credentials that go to it and nowhere else."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from playwright.async_api import Browser, BrowserContext, Error, Route

from refusalgate.config import Config, FromEnv
from refusalgate.config.access import Secret, reveal
from refusalgate.errors import InputError
from refusalgate.privacy.secret_search import is_secret_name
from refusalgate.privacy.secrets import Secrets, without_credentials

_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """As the browser writes it."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(UnicodeError):
        host = f"[{host}]" if ":" in host else host.encode("idna").decode()
    port = "" if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f":{parts.port}"
    return f"{parts.scheme}://{host}{port}"


class Site:
    def __init__(
        self, config: Config, context_args: Mapping[str, Any], secrets: Secrets | None = None
    ) -> None:
        if config.base_url is None:
            raise InputError(
                "There is no chat page to open. Give --base-url, "
                "or set base_url in playwright.config.py."
            )
        self._access = access = config.access
        # A page whose own address holds credentials may not call fetch().
        self.url = without_credentials(config.base_url)
        self.secrets = secrets or Secrets()
        self.secrets.add_url(config.base_url)
        for secret in access.secrets:
            self._reveal_secret(secret)
        self._origins = list(dict.fromkeys(map(origin_of, (self.url, *access.origins))))
        self.headers = {name: self._header(name, value) for name, value in access.headers.items()}
        self._context_args = {**context_args, **self._access_args(config.base_url, context_args)}
        self.learn_secrets_in(self._context_args)

    async def prepare(self, browser: Browser) -> None:
        """Once for each browser.

        A Playwright route would send our headers on to wherever a request is redirected, and
        turn the cache off. Chromium's own interception stops at every hop.
        """
        if not self.headers or browser.browser_type.name != "chromium":
            return
        session = await browser.new_browser_cdp_session()

        async def resume(event: dict[str, Any]) -> None:
            headers = self._headers_for(event["request"]["url"], event["request"]["headers"])
            entries = [{"name": name, "value": value} for name, value in headers.items()]
            with suppress(Error):  # the page has closed
                await session.send(
                    "Fetch.continueRequest", {"requestId": event["requestId"], "headers": entries}
                )

        session.on("Fetch.requestPaused", resume)
        everywhere = self._access.headers_on_websockets
        patterns = ["*"] if everywhere else [f"{origin}/*" for origin in self._origins]
        await session.send("Fetch.enable", {"patterns": [{"urlPattern": p} for p in patterns]})

    async def new_context(self, browser: Browser, **overrides: Any) -> BrowserContext:
        context = await browser.new_context(**{**self._context_args, **overrides})
        if self.headers and browser.browser_type.name != "chromium":
            await context.route("**/*", self._resume_route)
        return context

    async def _resume_route(self, route: Route) -> None:
        with suppress(Error):  # the page has closed
            await route.fallback(
                headers=self._headers_for(route.request.url, route.request.headers)
            )

    def _headers_for(self, url: str, headers: Mapping[str, str]) -> dict[str, str]:
        if origin_of(url) in self._origins:
            # The page's own header wins: its bearer token is newer than ours.
            present = {name.lower() for name in headers}
            return {
                **{n: v for n, v in self.headers.items() if n.lower() not in present},
                **headers,
            }
        ours = {(name.lower(), value) for name, value in self.headers.items()}
        return {name: value for name, value in headers.items() if (name.lower(), value) not in ours}

    def _access_args(self, base_url: str, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        if given.get("base_url"):
            arguments["base_url"] = without_credentials(given["base_url"])
        if self._access.ignore_https_errors:
            arguments["ignore_https_errors"] = True
        if self._access.headers_on_websockets:
            # Only these reach a websocket's handshake. Other requests have them taken off again.
            arguments["extra_http_headers"] = {
                **given.get("extra_http_headers", {}),
                **self.headers,
            }
        if basic_auth := self._basic_auth(base_url):
            each = [{**basic_auth, "origin": origin} for origin in self._origins]
            arguments["http_credentials"] = each if len(each) > 1 else each[0]
        return arguments

    def _basic_auth(self, base_url: str) -> dict[str, str] | None:
        parts = urlsplit(base_url)
        if parts.username is not None:
            return {"username": unquote(parts.username), "password": unquote(parts.password or "")}
        if self._access.basic_auth is None:
            return None
        username, password = map(reveal, self._access.basic_auth)
        return {"username": username, "password": password}

    def _header(self, name: str, secret: Secret) -> str:
        value = reveal(secret)
        if not value.isprintable():
            raise InputError(f"The header {name} has a line break or control code in its value.")
        # A plain word under a plain name, such as "X-Env: staging", must stay in replies.
        plain = value.isalpha() or len(value) < 8
        if isinstance(secret, FromEnv) or is_secret_name(name) or not plain:
            self._reveal_secret(secret)
        self.secrets.add_named(name, value)
        return value

    def _reveal_secret(self, secret: Secret) -> None:
        prefix = secret.prefix if isinstance(secret, FromEnv) else ""
        self.secrets.add(reveal(secret).removeprefix(prefix))

    def learn_secrets_in(self, arguments: Mapping[str, Any]) -> None:
        logins = arguments.get("http_credentials") or ()
        for login in [logins] if isinstance(logins, Mapping) else logins:
            pair = f"{login['username']}:{login['password']}"
            self.secrets.add(login["password"])
            self.secrets.add(base64.b64encode(pair.encode()).decode().rstrip("="))
        self.secrets.add((arguments.get("proxy") or {}).get("password") or "")
        for name, value in (arguments.get("extra_http_headers") or {}).items():
            self.secrets.add_named(name, value)
        if state := arguments.get("storage_state"):
            try:
                self.secrets.add_state(
                    state if isinstance(state, Mapping) else json.loads(Path(state).read_bytes())
                )
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                raise InputError(
                    f"storage_state in the browser's context arguments cannot be read: {error}. "
                    "Save it again, or use: refusalgate auth"
                ) from error
