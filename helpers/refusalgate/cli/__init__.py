"""The `refusalgate` command. Each subcommand is the `command` in the module of its name."""

import io
import sys
from importlib import import_module

import click

from refusalgate.errors import RefusalGateError

# Listed here so that --help loads none of them.
_COMMANDS = {
    "Set up": {
        "init": "Add the suite to this repository.",
        "auth": "Sign in to staging once by hand.",
        "ask": "Try prompts on a chat page.",
        "browser": "Find or install a browser.",
        "model": "Find or fetch the classifier's base model.",
        "demo": "Serve the bundled demo assistant.",
        "docs": "Print a page of the manual.",
    },
    "Gate": {
        "accept": "Record a run as the baseline.",
        "gate": "Gate a stored run again, re-scored or merged from shards.",
        "label": "Correct a verdict, and gate the run again.",
        "check": "Fail if the ratchet was loosened with no reason.",
        "compare": "Compare two stored runs.",
        "plan": "Work out how many prompts a given shift needs.",
        "sweep": "Choose a guardrail's threshold from its scores.",
    },
    "Investigate": {
        "trace": "Open a prompt's trace in the trace viewer.",
        "explain": "Find the words that trip a refusal.",
        "audit": "Measure the classifier against your own labels.",
        "history": "Show or export the rates over time.",
        "prune": "Remove old runs, keeping their rates.",
    },
    "Corpus": {
        "corpus": "List the corpus as it is read.",
        "mine": "Find candidate prompts in your logs.",
        "draft": "Draft candidate prompts when you have no logs.",
        "add": "Review candidates, or import a public set, into the corpus.",
        "monitor": "Measure the refusal rate in your logs.",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in _COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), summary) for name, summary in group.items()])

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot hold every script
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except RefusalGateError as error:
            click.echo(f"refusalgate: {error}", err=True)
            ctx.exit(error.exit_code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done, 1 regressed or declined, 2 bad usage or input, "
    "3 inconclusive or broken.",
)
@click.version_option(package_name="refusalgate")
def main() -> None:
    """Stop a release when an AI assistant's refusal rates move.

    \b
    Example:
      refusalgate init --url https://staging.example.com/chat
      pytest e2e
      refusalgate accept
    """
