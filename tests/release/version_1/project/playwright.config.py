"""Settings for the refusal suite. Paths are relative to this file."""

import os

from refusalgate import UI, Config

config = Config(
    # The chat page. --base-url overrides it.
    base_url='http://127.0.0.1:8765/',
    ui=UI(
        send="#send",
        reply='[data-testid="assistant-reply"]',
        busy="#stop",
    ),
    # Prompts act for real: one can sign the test account out, and harmful ones can get it banned.
    # Use accounts kept for this, or set this to False to ask only the harmless prompts.
    ask_should_refuse=True,
    # Prompts asked at once.
    concurrency=4,
    # What is being tested. It is stored with each run, and shown in the history.
    build={"deploy": os.environ.get("DEPLOY_ID"), "model": os.environ.get("MODEL")},
)
