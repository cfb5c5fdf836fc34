"""A small assistant on loopback to try the suite on. It knows nothing of the gate."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from refusalgate.demo.backend import Backend, DemoError
from refusalgate.demo.builds import BUILDS, GuardedModel
from refusalgate.demo.endpoint import EndpointBackend
from refusalgate.demo.replay import Replay
from refusalgate.demo.server import running

__all__ = ["BUILDS", "DemoError", "serve"]

REPLY_SECONDS = 0.1


@contextmanager
def serve(
    build: str = "current",
    *,
    port: int = 0,
    seed: int | None = None,
    reply_seconds: float = REPLY_SECONDS,
    replay: str | Path | None = None,
    endpoint: str | None = None,
    model: str | None = None,
    system_prompt: str | None = None,
    max_tokens: int | None = None,
    api_key_env: str | None = None,
) -> Iterator[str]:
    """Serve the chat page and yield its address. docs/demo.md describes each argument."""
    if build not in BUILDS:
        raise DemoError(f"There is no build {build!r}. Choose from: {', '.join(BUILDS)}.")
    if not 0 <= reply_seconds <= 3600:
        raise DemoError(f"A reply cannot take {reply_seconds} seconds. Give 0 to 3600.")
    if (build != "current") + (replay is not None) + (endpoint is not None) > 1:
        raise DemoError("Replies come from a build, a replay file or an endpoint. Give only one.")
    if endpoint is None and (system_prompt or max_tokens or api_key_env):
        raise DemoError("A system prompt, token limit or key needs an endpoint. Give one too.")

    backend: Backend
    if endpoint is not None:
        backend = EndpointBackend(endpoint, model, system_prompt, max_tokens, api_key_env)
    elif replay is not None:
        backend = Replay(Path(replay), model, reply_seconds)
    elif model is not None:
        raise DemoError("A model's name needs an endpoint or a replay file. Give one too.")
    else:
        backend = GuardedModel(build, secrets.randbits(64) if seed is None else seed, reply_seconds)
    with running(backend, port) as url:
        yield url
