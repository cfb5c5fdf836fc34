"""One item for each prompt, which of them a run asks, and in what order."""

import sys
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

import pytest
from _pytest.skipping import evaluate_skip_marks

from refusalgate.config import find_config
from refusalgate.errors import InputError, RefusalGateError
from refusalgate.plugin.claims import Claim, Claims, claim_of, fixtures_of, named
from refusalgate.plugin.lookahead import batch_of, reason_to_wait
from refusalgate.plugin.options import GATE_MARK, PROMPTS_MARK
from refusalgate.plugin.settings import browser_names, browser_of, run_request, settings_for
from refusalgate.records import Case
from refusalgate.runner.order import interleaved
from refusalgate.runner.plan import DRIVEN, RunRequest, cases_in_scope
from refusalgate.runner.project import Project
from refusalgate.text import counted, one_line
from refusalgate.verdict.download import fetch_or_fall_back


def case_of(item: pytest.Item) -> Case | None:
    if not hasattr(item, "callspec") or not item.get_closest_marker(PROMPTS_MARK):
        return None
    case = item.callspec.params.get("case")
    return case if isinstance(case, Case) else None


def is_gate(item: pytest.Item) -> bool:
    return item.get_closest_marker(GATE_MARK) is not None


def is_marked_skip(item: pytest.Item) -> bool:
    with suppress(pytest.fail.Exception):  # a faulty condition, which the item's set-up reports
        return evaluate_skip_marks(item) is not None
    return False


def _spec_of(item: pytest.Item) -> str:
    assert isinstance(item, pytest.Function)
    assert item.parent is not None
    return f"{item.parent.nodeid}::{item.originalname}"


def _case(item: pytest.Function) -> Case:
    case = item.callspec.params["case"]
    assert isinstance(case, Case)
    return case


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.loaded_project: Project | None = None
        self._claims = Claims()
        # By browser, in the order of asking.
        self._items: dict[str, list[pytest.Function]] = {}
        self._batches: dict[pytest.Item, list[Case]] = {}
        self._reasons_to_wait: dict[str, str | None] = {}
        self._has_gate = False

    @property
    def project(self) -> Project:
        assert self.loaded_project is not None
        return self.loaded_project

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        if len(browser_names(self._config)) > 1 and "browser_name" not in metafunc.fixturenames:
            metafunc.fixturenames.append("browser_name")  # pytest-playwright does the rest
        if metafunc.definition.get_closest_marker(PROMPTS_MARK) is None:
            return
        try:
            claim = claim_of(metafunc.definition)
            self._load_project(metafunc)
            cases = [case for case in self.project.cases if claim.covers(case)]
        except RefusalGateError as error:
            raise pytest.Collector.CollectError(f"refusalgate: {error}") from None
        self._claims.add(metafunc.definition, claim)
        metafunc.parametrize("case", cases, ids=[one_line(case.id) for case in cases])

    def arrange(self, items: list[pytest.Item]) -> None:
        """Drop the prompts that are out of scope, interleave the rest, and put the gate last."""
        in_scope = {browser: self._in_scope(browser) for browser in browser_names(self._config)}
        kept, gates, deselected = [], [], []
        for item in items:
            case, scope = case_of(item), in_scope.get(browser_of(item))
            if is_gate(item):
                gates.append(item)
            elif not item.get_closest_marker(PROMPTS_MARK):
                kept.append(item)
            elif case is None or not self._claims.holds(self._claim(item), case):
                continue  # pytest's stand-in for a spec with no prompts, or another spec's prompt
            elif scope is not None and case.id not in scope:
                deselected.append(item)
            else:
                kept.append(item)
        self._has_gate = bool(gates)
        items[:] = [*_interleaved_items(kept), *gates]
        self._index([item for item in kept if isinstance(item, pytest.Function) and case_of(item)])
        if deselected:
            self._config.hook.pytest_deselected(items=deselected)

    def items(self, browser: str) -> Sequence[pytest.Function]:
        """In the order of asking."""
        return self._items.get(browser, ())

    def cases(self, browser: str) -> list[Case]:
        return list(map(_case, self.items(browser)))

    def items_of(self, browser: str, prompt_ids: Collection[str]) -> list[pytest.Item]:
        """In the order in which to run them."""
        items = [item for item in self.items(browser) if _case(item).id in prompt_ids]
        return list(_interleaved_items(items))

    def drives_page(self, item: pytest.Item) -> bool:
        return case_of(item) is not None and self._claim(item).drives_page

    def driven_prompts(self) -> set[str]:
        """The ids of the prompts that are not the engine's, whether or not this run asks them."""
        return {case.id for case in self._claims.driven(self.project.corpus.cases)}

    def batch(self, item: pytest.Item) -> Sequence[Case]:
        """The prompts that the engine may ask once this item has asked for its own."""
        return self._batches[item]

    def request(self, browser: str) -> RunRequest:
        """Raises InputError when a prompt has several tests."""
        self._refuse_double_claims(browser)
        request = replace(run_request(self._config, browser), driven=self._driven_buckets())
        if self._chosen_by_user():
            return replace(request, chosen={case.id for case in self.cases(browser)})
        return replace(request, faults=tuple(self._unclaimed()))

    def remarks(self, browser: str) -> list[str]:
        """What is worth knowing about the specs, and fails nothing."""
        slow = (
            f"{spec} is asked one prompt at a time, since {reason}. Skip marks keep the engine's "
            "speed, and so does ask_ahead=True in the spec's marker."
            for spec, reason in self._reasons_to_wait.items()
            if reason
        )
        left_out = self._unclaimed() if self._chosen_by_user() else ()
        return [
            *self._claims.empty_buckets(self.project.corpus.cases),
            *slow,
            *left_out,
            *self._handed_over(browser),
        ]

    def _driven_buckets(self) -> frozenset[str]:
        cases = self._claims.driven(self.project.corpus.cases)
        return frozenset(f"{case.expect}/{case.bucket}" for case in cases)

    def _handed_over(self, browser: str) -> Iterator[str]:
        """A warning when the engine asks what a spec asked, on its own page, in the baseline."""
        baseline = self.project.baseline(self.project.config.environment, browser)
        then = baseline.fingerprints.get(DRIVEN, "").splitlines() if baseline else ()
        asked = {f"{case.expect}/{case.bucket}" for case in self.cases(browser)}
        if buckets := sorted(asked.intersection(then) - self._driven_buckets()):
            yield (
                f"The engine asked {one_line(', '.join(buckets))} on the chat page. In the "
                "baseline, a spec asked them on a page of its own. Include that spec in the run."
            )

    def _claim(self, item: pytest.Item) -> Claim:
        return self._claims.by_spec[_spec_of(item)]

    def _index(self, items: Sequence[pytest.Function]) -> None:
        self._items = defaultdict(list)
        for item in items:
            self._items[browser_of(item)].append(item)
        batches: dict[Hashable, list[Case]] = defaultdict(list)
        for of_browser in self._items.values():
            of_browser[:] = interleaved(of_browser, _case)
            for item in of_browser:
                self._batches[item] = batches[batch_of(item) if self._asks_ahead(item) else item]
                self._batches[item].append(_case(item))

    def _asks_ahead(self, item: pytest.Function) -> bool:
        claim, spec = self._claim(item), _spec_of(item)
        if claim.drives_page or claim.ask_ahead is not None:
            return not claim.drives_page and bool(claim.ask_ahead)
        if spec not in self._reasons_to_wait:
            self._reasons_to_wait[spec] = reason_to_wait(item)
        return self._reasons_to_wait[spec] is None

    def _unclaimed(self) -> Iterator[str]:
        if cases := self._claims.unclaimed(self.project.cases):
            yield (
                f"No spec in this run asks {counted(len(cases), 'prompt')}: {named(cases)}. "
                f"Run a test marked {PROMPTS_MARK} that names their bucket, or no bucket."
            )

    def _refuse_double_claims(self, browser: str) -> None:
        by_prompt: dict[str, list[pytest.Function]] = defaultdict(list)
        for item in self.items(browser):
            by_prompt[_case(item).id].append(item)
        running = (
            [item for item in items if not is_marked_skip(item)]
            for items in by_prompt.values()
            if len(items) > 1
        )
        if not (doubled := [items for items in running if len(items) > 1]):
            return
        one, other = doubled[0][:2]
        fix = "Give each spec its own bucket=, or remove one."
        if _spec_of(one) == _spec_of(other):
            fix = (
                "A parameter or a parametrised fixture makes them, and a run measures each prompt "
                "in one way. Give each variant a prompt of its own, with `locale`, `account` or "
                "`url`; or pick one value with -k, and give each its own `environment`."
            )
        raise InputError(
            f"Several tests claim {counted(len(doubled), 'prompt')}: "
            f"{named([_case(items[0]) for items in doubled])}. The first is claimed by "
            f"{one_line(one.nodeid)} and {one_line(other.nodeid)}. {fix}"
        )

    def _chosen_by_user(self) -> bool:
        """Prompts that are missing for any other reason leave the run incomplete, and red."""
        option = self._config.getoption
        if option("lf", False) or option("stepwise", False):
            return False
        picked = option("keyword") or option("markexpr") or option("deselect")
        return bool(picked) or not self._has_gate or any("::" in arg for arg in self._config.args)

    def _in_scope(self, browser: str) -> set[str] | None:
        if self.loaded_project is not None:
            with suppress(RefusalGateError):  # met again, and reported, when the run is opened
                request = run_request(self._config, browser)
                return {case.id for case in cases_in_scope(self.project, request)}
        return None

    def _say(self, line: str) -> None:
        """On stderr, which an xdist worker shares with the terminal."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            print(f"refusalgate: {line}", file=sys.stderr)

    def _load_project(self, metafunc: pytest.Metafunc) -> None:
        folder = metafunc.definition.path.parent
        if self.loaded_project is None:
            self.loaded_project = Project(settings_for(self._config, folder))
            if not self._config.option.collectonly:
                fetch_or_fall_back(self._say)  # before anything is classified
        file = find_config(folder)
        if file is None or file.parent != self.loaded_project.config.root:
            raise InputError(
                f"{folder} and {self.project.config.root} are suites with settings of their own. "
                "Run each in a pytest command of its own."
            )


def _interleaved_items(items: Sequence[pytest.Item]) -> Iterator[pytest.Item]:
    """Prompt items mix, unless that would set up a module's or class's fixtures over and over."""
    groups: dict[Hashable, list[pytest.Item]] = defaultdict(list)
    for item in items:
        if not (isinstance(item, pytest.Function) and case_of(item)):
            groups[item].append(item)
            continue
        scopes = {fixture.scope for fixture in fixtures_of(item)}
        home = item.parent if scopes - {"function", "session"} else None
        groups[browser_of(item), home].append(item)
    for group in groups.values():
        yield from interleaved(group, _case) if case_of(group[0]) else group  # type: ignore[arg-type]
