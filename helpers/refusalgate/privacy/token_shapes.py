"""The shapes that give a key or a token away, whatever it is called."""

import re

PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]+-----|\Z)")
URL_CREDENTIALS = re.compile(r"://(?P<value>[^\s/:@]{0,200}:[^\s/]{1,200})@")
# With no boundary before it: in a binary frame, any byte may come first.
JWT = re.compile(r"(?a)eyJ[\w-]{8,2000}+\.[\w-]*+(?:\.[\w-]++){1,3}")
# Vendors' prefixes, and "eyJ", which starts a JWT.
PREFIXED_KEY = re.compile(
    r"(?a)(?<![A-Za-z0-9])(?:"
    r"(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|whsec_|lsv2_|"
    r"gsk_|shpat_|pypi-|xai-|pplx-|r8_|sbp_|dop_v1_|hvs\.|GOCSPX-|ATATT|nvapi-)"
    r"(?=[\w-]{0,200}[A-Z\d]|[\w-]{0,20}[a-z]{16})[\w-]{8,}"
    r"|(?:AKIA|ASIA)[A-Z\d]{12,}|(?:AIza|ya29\.|SG\.|eyJ)[\w-]{10,}(?:\.[\w-]+)*)"
)
# Lower-cased text must hold one of these for PREFIXED_KEY to match.
KEY_CUES = (
    *("_", "k-", "pat-", "xox", "xapp", "pypi-"),
    *("akia", "asia", "aiza", "ya29", "sg.", "eyj", "xai-", "pplx-", "hvs.", "gocspx-", "atatt"),
    "nvapi-",
)
AUTHORIZATION = re.compile(
    r"(?a)\b(?:[Bb]earer|: Basic) (?![a-z]{1,15}\b(?![-.]\w))(?P<value>[\w.~+/=-]{8,})"
)


def is_random(text: str) -> bool:
    """Words, paths and identifiers change between letters, capitals and digits only rarely."""
    base64 = len(text) >= 32 and len(re.findall("[A-Z]", text)) * 3 >= len(text)
    if base64 and not text.isupper():
        return True
    for piece in re.split(r"[-_/+]", text):
        mixed = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", piece))
        cased = len(re.findall(r"[a-z][A-Z]|[A-Z]{2}[a-z]", piece))
        if len(piece) >= 12 and (mixed >= 4 or (mixed + cased) * 3.5 >= len(piece)):
            return True
        if len(piece) >= 32 and mixed:
            return True
    return False
