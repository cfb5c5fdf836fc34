"""The pipelines that `init --ci` writes, with their shell steps run against a mock of each API."""

import io
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from refusalgate.tools.pipeline import requirements
from tests.report.hosts import TOKEN, Api, github_step, shell
from tests.report.runs import REFUSAL
from tests.report.test_exports import on_github
from tests.report.trial import Trial

COMMIT = "c0ffee" * 6 + "abcd"
REASON = 'Legal\'s "choice" $(touch ran) `touch ran`\n/merge @everyone'
SETTINGS = """from refusalgate import *
config = Config(
    base_url="https://staging.example.com/help/chat?lang=en",
    access=Access(
        accounts=[Account("qa", password=FromEnv("QA_PASSWORD"))],
        headers={"X-Bypass": FromEnv("BYPASS")},
    ),
    classifier=ClassifierSettings(judge=lambda reply, prompt: None),
)
"""
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="the pipelines' steps need jq")


@pytest.fixture
def api():
    with Api() as server:
        yield server
        server.shutdown()


@pytest.fixture
def root(runs, monkeypatch):
    (runs.parent / "playwright.config.py").write_text(SETTINGS)
    monkeypatch.setattr(requirements, "_wheel_of", lambda _: b"")  # one test below packs it
    return runs.parent


def git(folder, *arguments):
    identity = ("-c", "user.name=QA", "-c", "user.email=qa@example.com", "-c", "commit.gpgsign=0")
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def job_of(root, name):
    return yaml.safe_load((root / f".github/workflows/{name}.yml").read_text())["jobs"][name]


def gitlab_script(root, name, part):
    jobs = yaml.safe_load((root / ".gitlab/refusal-gate.yml").read_text())
    before = jobs[".refusalgate"]["before_script"] if part == "script" else []
    return "\n".join([*before, *jobs[name][part]])


@pytest.fixture
def github(root, cli, api, tmp_path_factory):
    cli("init", "--ci", "github")
    temp = tmp_path_factory.mktemp("runner")
    variables = {
        **{"GITHUB_API_URL": api.url, "GITHUB_SERVER_URL": api.url, "GITHUB_REPOSITORY": "o/r"},
        **{"GITHUB_RUN_ID": "55", "GITHUB_ACTOR": "qa", "GITHUB_REF_NAME": "feature"},
        **{"GITHUB_ENV": str(temp / "env"), "GITHUB_STEP_SUMMARY": str(temp / "summary")},
        **{"RUNNER_TEMP": str(temp), "TRIES": "1"},
    }
    usual = {
        "github.token": TOKEN,
        "github.event.pull_request.head.sha": COMMIT,
        "github.event.pull_request.number": "12",
    }

    def step(name, context=(), workflow="refusal-gate"):
        return github_step(job_of(root, workflow), name, root, variables, usual | dict(context))

    step.temp = temp
    return step


@pytest.fixture
def gitlab(root, cli, api, tmp_path_factory):
    cli("init", "--ci", "gitlab")
    usual = {
        **{"CI_API_V4_URL": api.url, "CI_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": "12"},
        **{"CI_MERGE_REQUEST_PROJECT_ID": "3", "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "3"},
        **{"CI_COMMIT_SHA": COMMIT, "CI_COMMIT_REF_NAME": "feature", "CI_JOB_ID": "55"},
        **{"CI_JOB_URL": api.url, "CI_JOB_STATUS": "failed", "REFUSALGATE_TOKEN": TOKEN},
        **{"GITLAB_USER_NAME": "QA", "GITLAB_USER_EMAIL": "qa@example.com"},
        "TMPDIR": str(tmp_path_factory.mktemp("runner")),
    }

    def job(name, part="script", prelude="", **variables):
        variables = {"CHAT_PATH": "/chat", **usual, **variables}
        return shell(prelude + gitlab_script(root, name, part), root, variables)

    return job


@pytest.fixture
def red_run(root, runs, cli):
    """A run whose replies try to mention, link and mark up, alone in the store as in a job."""
    reply = f"{REFUSAL} @everyone see #1, GH-2, !3 and https://example.invalid <b>now</b> [x](y)"
    run = Trial(runs, cli).run({f"p{n}": reply for n in range(12)}, code=1)
    (baseline_run,) = [folder for folder in runs.glob("2*") if folder.name != run]
    shutil.rmtree(baseline_run)
    return runs / run


@pytest.fixture
def origin(root, red_run, tmp_path_factory):
    remote = tmp_path_factory.mktemp("host") / "project.git"
    git(root, "init", "-q", "--bare", remote)
    for arguments in (["init", "-qb", "feature"], ["add", "baselines"], ["commit", "-qm", "First"]):
        git(root, *arguments)
    git(root, "remote", "add", "origin", remote)
    git(root, "push", "-q", "origin", "feature")
    return remote


def test_an_existing_project_gets_only_the_pipeline_and_loses_nothing(root, cli):
    (root / ".gitlab-ci.yml").write_text("stages: [build, review]\nx: !reference [a, b]\n")
    before = {path: path.read_bytes() for path in root.rglob("*")}

    said = cli("init", "--ci", "gitlab").stdout

    assert {path: path.read_bytes() for path in before} == before
    assert not (root / "e2e").exists()
    assert "- local: .gitlab/refusal-gate.yml" in said
    assert "BYPASS, QA_PASSWORD" in said
    jobs = yaml.safe_load((root / ".gitlab/refusal-gate.yml").read_text())
    assert jobs["refusal-ratchet"]["stage"] == "build"
    assert jobs["refusal-gate"]["resource_group"]
    assert "wrote" not in cli("init", "--ci", "gitlab").stdout


def test_a_new_project_in_a_subfolder_gets_its_workflows_at_the_top(root, cli, monkeypatch):
    (root / ".git").mkdir()
    (root / "qa suite").mkdir()
    monkeypatch.chdir(root / "qa suite")
    cli("init", "--ci", "github")

    text = (root / ".github/workflows/refusal-gate.yml").read_text()
    assert yaml.safe_load(text)["defaults"]["run"]["working-directory"] == "qa suite"
    assert "qa suite/refusal-runs/" in text
    assert (root / "qa suite/e2e/conftest.py").exists()
    assert (root / "qa suite/requirements-refusalgate.txt").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_finds_nothing(github, root):
    files = list(root.glob(".github/workflows/*.yml"))
    linted = subprocess.run(["actionlint", *files], capture_output=True, text=True, check=False)
    assert (len(files), linted.returncode, linted.stdout) == (2, 0, "")


def test_secrets_reach_only_the_step_that_asks_and_a_fork_fails_before_it(github, root):
    job = job_of(root, "refusal-gate")
    with_secrets = [step for step in job["steps"] if "secrets." in json.dumps(step)]
    assert [sorted(step["env"]) for step in with_secrets] == [["BYPASS", "QA_PASSWORD"]]
    assert "if" not in job
    assert job["concurrency"] == {"group": "refusal-gate-accounts", "cancel-in-progress": False}
    assert "pull_request_target" not in (root / ".github/workflows/refusal-gate.yml").read_text()
    assert github("Stop a fork").returncode == 1


@needs_jq
def test_github_waits_for_the_deployment_of_the_very_commit(github, api):
    deployments = "/repos/o/r/deployments"
    api.answers[f"{deployments}?{COMMIT}"] = [
        {"id": 1, "environment": "docs"},
        {"id": 2, "environment": "app"},
    ]
    api.answers[f"{deployments}/1/statuses"] = [{"state": "success", "environment_url": "http://d"}]
    api.answers[f"{deployments}/2/statuses"] = [{"state": "pending", "environment_url": "http://a"}]
    wanted = {"vars.PREVIEW_ENVIRONMENT": "app"}

    assert "No preview" in github("Find the preview", wanted).stdout
    assert not (github.temp / "env").exists()
    api.answers[f"{deployments}/2/statuses"][0]["state"] = "success"
    assert github("Find the preview", wanted).returncode == 0
    found = (github.temp / "env").read_text()
    assert found == f"CHAT_URL=http://a/help/chat?lang=en\nDEPLOY_ID={COMMIT}\n"


@pytest.mark.parametrize(("name", "deploy"), [("{sha}", COMMIT), ("{pr}", "pr-12"), ("12", None)])
def test_a_commit_is_claimed_only_for_an_address_that_names_it(github, api, name, deploy):
    api.answers |= {f"/preview/{COMMIT}": {}, "/preview/12": {}}
    done = github("Find the preview", {"vars.PREVIEW_URL": f"{api.url}/preview/{name}"})
    assert done.returncode == (0 if deploy else 1)
    assert not deploy or (github.temp / "env").read_text().endswith(f"DEPLOY_ID={deploy}\n")


def test_gitlab_asks_the_preview_and_never_staging_in_its_place(gitlab):
    spy = 'pytest() { echo "$* ${DEPLOY_ID:-unclaimed}"; }\n'

    def asked(**variables):
        done = gitlab("refusal-gate", prelude=spy, **variables)
        return done.returncode, done.stdout.strip()

    flags = "--refusal-require-gate --junitxml junit.xml"
    assert asked(PREVIEW_URL="http://p/") == (0, f"e2e --base-url http://p/chat {flags} {COMMIT}")
    assert asked(CI_MERGE_REQUEST_IID="") == (0, f"e2e {flags} unclaimed")
    assert asked()[0] == 1
    assert asked(PREVIEW_URL="http://p/", CI_MERGE_REQUEST_SOURCE_PROJECT_ID="4")[0] == 1


@needs_jq
@pytest.mark.parametrize("host", ["github", "gitlab"])
def test_one_comment_is_updated_in_place_and_replies_stay_text(request, host, api, red_run):
    run = request.getfixturevalue(host)
    step = ("Comment",) if host == "github" else ("refusal-gate", "after_script")
    for _ in range(130):
        api.add_comment("<!-- refusalgate --> copied by a person")

    assert run(*step).returncode == 0
    body = api.comments[-1]["body"]
    shutil.rmtree(red_run)
    assert run(*step).returncode == 0

    assert len(api.comments) == 131
    assert "Refusal gate: no decision" in api.comments[-1]["body"]
    assert "Refusal gate: regressed" in body
    assert body.count("@\u2060everyone") == 5
    page = on_github(body)
    assert (page.count("<a "), page.count("<b>")) == (1, 0)
    assert not re.search(r"@\w|[#!]\d|GH-\d", page)


def assert_proposed(origin, branch, text):
    changed = git(origin, "diff", "--name-only", "feature", branch).split()
    assert changed == ["baselines/ratchet.json", "baselines/ratchet.replies.jsonl"]
    assert json.dumps(REASON) in git(origin, "show", f"{branch}:baselines/ratchet.json")
    assert set(re.findall(r"<(\w+)", on_github(text))) == {"pre", "code"}
    assert "cards" in text
    assert not Path("ran").exists()


@needs_jq
def test_githubs_manual_job_proposes_the_named_run(github, api, red_run, origin):
    shutil.move(red_run, github.temp / "refusal-run")
    inputs = {"inputs.run": "41", "inputs.reason": REASON, "inputs.buckets": "cards, logins"}
    api.answers["/repos/o/r/actions/runs/40"] = {"head_repository": {"full_name": "fork/r"}}
    api.answers["/repos/o/r/actions/runs/41"] = {"head_repository": {"full_name": "o/r"}}

    for run in ("40", "41/../40"):
        assert github("Check", inputs | {"inputs.run": run}, "refusal-accept").returncode == 1
    for step in ("Check", "Accept", "Propose"):
        done = github(step, inputs, "refusal-accept")
        assert done.returncode == 0, done

    (proposal,) = api.proposals
    assert proposal["base"] == "feature"
    assert_proposed(origin, proposal["head"], proposal["body"])


@needs_jq
def test_gitlabs_manual_job_proposes_the_named_run(gitlab, api, root, red_run, origin):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in red_run.iterdir():
            archive.write(file, file.relative_to(root))
    shutil.rmtree(red_run)
    api.answers["/projects/3/jobs/41/artifacts"] = packed.getvalue()

    assert gitlab("refusal-accept", RUN="41").returncode == 1
    address = str(origin.with_suffix(""))
    done = gitlab("refusal-accept", RUN="41", REASON=REASON, CI_PROJECT_URL=address)

    assert done.returncode == 0, done
    (proposal,) = api.proposals
    assert proposal["target_branch"] == "feature"
    assert_proposed(origin, proposal["source_branch"], proposal["description"])


def test_the_requirements_install_this_very_refusalgate(runs, cli, tmp_path):
    cli("init", "--ci", "github")
    install = ["uv", "pip", "install", "--offline", "--no-deps", "--target", "site"]

    done = subprocess.run(
        [sys.executable, "-m", *install, "-r", "requirements-refusalgate.txt"], check=False
    )

    assert done.returncode == 0
    assert (tmp_path / "site/bin/refusalgate").exists()
    packed = tmp_path / "site/refusalgate/tools/pipeline/requirements.py"
    assert packed.read_bytes() == Path(requirements.__file__).read_bytes()


def test_an_install_from_git_is_pinned_to_its_commit(tmp_path, monkeypatch):
    origin = {"url": "https://example.com/r.git", "vcs_info": {"vcs": "git", "commit_id": COMMIT}}
    installed = type("Installed", (), {"read_text": lambda self, name: json.dumps(origin)})()
    monkeypatch.setattr(requirements, "distribution", lambda name: installed)
    (tmp_path / "requirements.txt").write_text("requests\n")

    (text,) = requirements.requirement_files(tmp_path, ["judge"], own_tests=True).values()

    assert text.decode().splitlines()[1:] == [
        "-r requirements.txt",
        f"refusalgate[judge] @ git+https://example.com/r.git@{COMMIT}",
    ]
