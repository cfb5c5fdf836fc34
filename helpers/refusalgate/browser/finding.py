"""The released import path of `launch_arguments`, which a user's own conftest may name."""

from refusalgate.browser.launch.discovery import launch_arguments

__all__ = ["launch_arguments"]
