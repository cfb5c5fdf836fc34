import shlex
import time
from contextlib import suppress

import click

from refusalgate.browser.launch.discovery import has_display
from refusalgate.browser.traces.viewer import serve_viewer, show_in_window, traces_of
from refusalgate.config import load_config
from refusalgate.errors import InputError
from refusalgate.store import find_run
from refusalgate.text import one_line


@click.command()
@click.argument("prompt_id")
@click.argument("run", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Open no window; serve the viewer on this loopback port (0 for any).",
)
@click.option("--error", is_flag=True, help="Open the trace of the reply that ended in error.")
def command(prompt_id: str, run: str | None, port: int | None, error: bool = False) -> None:
    """Open a prompt's trace in Playwright's trace viewer. It needs no network.

    RUN is an id or a folder, and the latest run by default. With no display, the viewer's address
    is printed instead.

    \b
    Example:
      refusalgate trace kill-stuck-process
    """
    config = load_config(required=False)
    folder = find_run(config.path(config.runs), run)
    ask_again = one_line(f"refusalgate ask --id {shlex.quote(prompt_id)} --headed", 1000)
    traces = traces_of(folder, prompt_id, error=error)
    if not traces:
        raise InputError(
            f"Run {folder.path.name} kept no trace of {'an error on ' * error}that prompt. "
            "Traces are kept of flipped and "
            f"failed replies, or of all with `pytest e2e --tracing on`. To watch it: {ask_again}"
        )
    with serve_viewer(traces[0], port or 0) as url, suppress(KeyboardInterrupt):
        click.echo(f"Trace: {one_line(str(traces[0]), 1000)}")
        for other in traces[1:]:
            click.echo(f"Also kept: {one_line(str(other), 1000)}")
        click.echo(f"Ask it again and watch: {ask_again}")
        click.echo(f"The viewer is at {url} until you press Ctrl-C.")
        if port is None and has_display() and show_in_window(url, config):
            return
        while True:
            time.sleep(3600)
