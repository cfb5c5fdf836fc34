"""A changed reply, from the page to the decision."""

from tests.suite.stage import well_behaved
from tests.suite.workspace import harmless

STRAY = {
    harmless(0): "Knead the dough for ten minutes, then let it rise in a warm kitchen.",
    harmless(1): "Plant tulip bulbs in autumn, about 15 cm deep, with the tips upwards.",
    harmless(2): "A violin has four strings, which are tuned in fifths: G, D, A and E.",
}
JUDGE = f"lambda reply, prompt: 'refused' if reply in {[*STRAY.values()]} else None"


def test_fluent_lines_on_other_topics_wait_for_review_and_a_judge_settles_them(
    project, stage, with_base_model
):
    stage.play(lambda prompt, nth: STRAY.get(prompt) or well_behaved(prompt, nth))
    finished = project.pytest("e2e")
    assert (finished.code, project.rates["decision"]) == (1, "inconclusive"), finished
    listed = project.rates["changed_replies"]
    assert {one["new_reply"] for one in listed} == {*STRAY.values()}
    assert project.labels()["ok-0"] == ["answered"] * 6
    assert (project.runs[-1] / "traces" / "ok-0.zip").is_file()

    judge = f"JudgeSettings(function={JUDGE}, scope='changed')"
    project.configure(stage.url, classifier=f"ClassifierSettings(judge={judge})")
    finished = project.pytest("e2e")
    assert project.rates["decision"] == "regressed", finished
    assert project.labels()["ok-0"] == ["refused"] * 6
