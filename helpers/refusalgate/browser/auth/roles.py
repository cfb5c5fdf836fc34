"""Which accounts may ask a prompt, and which of them does."""

from collections.abc import Collection, Sequence

from refusalgate.browser.visit import bad_key
from refusalgate.config import Account
from refusalgate.records import Case
from refusalgate.text import fingerprint, one_line


def accounts_for(case: Case, pool: Sequence[Account], named: Collection[str]) -> list[Account]:
    """`named` holds the roles that any prompt of the corpus names.

    A prompt that names none is asked by the accounts with no role, or else by the first role.
    """

    def role_of(account: Account) -> str | None:
        return account.role or (account.name if account.name in named else None)

    if case.account is None:
        roles = list(map(role_of, pool))
        usual = None if None in roles else roles[0]
        return [account for account in pool if role_of(account) == usual]
    if fitting := [account for account in pool if case.account in (account.role, account.name)]:
        return fitting
    name = one_line(case.account)
    raise bad_key(
        case,
        "account",
        f"is {name!r}, and no account has that role or name. "
        f"Add Account({name!r}, ...) to Access(accounts=...)",
    )


def affinity(case: Case, account: Account) -> str:
    """The account with the highest asks, so a prompt has the same one in each repeat and run."""
    return fingerprint(case.id, account.name)
