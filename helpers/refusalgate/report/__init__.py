"""What a run tells people: the terminal summary, the HTML report and the exports."""

from refusalgate.report.terminal import gate_message, terminal_summary

__all__ = ["gate_message", "terminal_summary"]
