"""What a pipeline installs: the very refusalgate that is installed here."""

import base64
import hashlib
import io
import json
import zipfile
from collections.abc import Sequence
from importlib.metadata import Distribution, distribution
from pathlib import Path

REQUIREMENTS_FILE = "requirements-refusalgate.txt"
_PACKAGE = Path(__file__).parents[2]
_WHEEL = "Wheel-Version: 1.0\nGenerator: refusalgate\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def requirement_files(root: Path, extras: Sequence[str], *, own_tests: bool) -> dict[Path, bytes]:
    """Paths are relative to `root`. With `own_tests`, their conftest needs the project's own."""
    heading = "# What the refusal gate's pipeline installs.\n"
    own = root / "requirements.txt"
    if own.exists() and b"refusalgate" in own.read_bytes():
        return {Path(REQUIREMENTS_FILE): f"{heading}-r {own.name}\n".encode()}
    installed = distribution("refusalgate")
    wanted = f"[{','.join(extras)}]" if extras else ""
    files = {}
    if address := _remote_source(installed):
        line = f"refusalgate{wanted} @ {address}"
    else:
        # Never a bare name: the package index may hold a stranger's package under it.
        wheel = Path(".refusalgate", f"refusalgate-{installed.version}-py3-none-any.whl")
        files[wheel] = _wheel_of(installed)
        line = f"./{wheel.as_posix()}{wanted}"
    included = f"-r {own.name}\n" if own_tests and own.exists() else ""
    return {Path(REQUIREMENTS_FILE): f"{heading}{included}{line}\n".encode(), **files}


def _remote_source(installed: Distribution) -> str | None:
    """The commit or archive that it was installed from, if a pipeline can fetch that too."""
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    address: str = origin.get("url", "")
    if not address.startswith("https://"):
        return None
    if source := origin.get("vcs_info"):
        address = f"{source['vcs']}+{address}@{source['commit_id']}"
    return address + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")


def _wheel_of(installed: Distribution) -> bytes:
    """Packs the installed files again, which needs no source folder, build tool or network."""
    info = f"refusalgate-{installed.version}.dist-info"
    files = {
        file.relative_to(_PACKAGE.parent).as_posix(): file.read_bytes()
        for file in sorted(_PACKAGE.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return packed.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
