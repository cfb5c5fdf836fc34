"""Settings for the suite in e2e/. Without --base-url, it runs against the bundled demo."""

import os

from refusalgate import Config, GateSettings, demo

build = os.environ.get("REFUSALGATE_DEMO_BUILD", "current")

config = Config(
    serve=lambda: demo.serve(build, seed=1),
    build={"model": f"demo-{build}"},
    concurrency=8,
    reuse_pages=True,
    gate=GateSettings(single_harmful_flip_fails=True),
)
