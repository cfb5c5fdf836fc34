"""The repository's own files that a wheel carries: the suite that `init` copies, and the manual."""

from pathlib import Path


def shipped(path: str) -> Path:
    """Copied into a wheel, or at the top of a checkout."""
    package = Path(__file__).parents[1]
    packed = package / "templates" / path
    return packed if packed.exists() else package.parents[1] / path
