"""The diagnosis of made-up results, in games that the core has never heard of."""

import shlex
from types import SimpleNamespace

import pytest

from puzzlebench.api import Diagnosis, Skill
from puzzlebench.results.diagnosis import diagnoses
from puzzlebench.tables.diagnosis import commands, conclusion, diagnosis_tables, own_suite_note
from tests.results.store import COLUMNS, HORIZON, Store, column
from tests.support.parts import Database

SEE = Skill(tier="see", ability="see", defect="is blind", chance=0, levels=20)
WALK = Skill(tier="walk", ability="walk", defect="stumbles", chance=0, levels=20)
PICK = Skill(tier="pick", ability="pick", defect="picks badly", chance=0.5, levels=40)
DECLARED = Diagnosis(
    skills=[SEE, WALK, PICK],
    planning_game="maze",
    planning_tier="ladder",
    planning_levels=20,
    cause_of_loss=lambda outcome, metrics: metrics["why"],
)
GAMES = {
    "quiz": SimpleNamespace(diagnosis=DECLARED, suite=SimpleNamespace(name="quiz.suite.toml")),
    "maze": SimpleNamespace(diagnosis="a plugin's own", suite=SimpleNamespace(name="m.suite.toml")),
}
LENGTHS = [round(2 * 1.25**k) for k in range(20)]
NO_ANSWER = {"solved": False, "unreadable_calls": 1}


def right(count, out_of):
    return [1] * count + [0] * (out_of - count)


def up_to(longest):
    return [{"solved": n <= longest, "optimal": n, "why": "a trap"} for n in LENGTHS]


SOUND = {"see": right(20, 20), "walk": up_to(999), "pick": right(40, 40)}


@pytest.fixture
def store(tmp_path):
    database = Database(tmp_path / "made-up.db", create=True)
    made = Store(database)
    made.game([*COLUMNS, HORIZON])
    reach = column("reach", kind="horizon", metric="solved", per="optimal", tiers=["walk"])
    made.game([*COLUMNS, reach], name="quiz", tiers=["see", "walk", "pick"])
    yield made
    database.close()


def answer(store, results, model="m", **fields):
    row = store.row(model, game="quiz", **fields)
    for tier, own in results.items():
        store.play(row, tier, own, game="quiz")


def diagnose(store, **options):
    (found,) = diagnoses(store.load().games, GAMES, **options)
    return found


def table(diagnosis, title):
    found = next(t for t in diagnosis_tables(diagnosis) if t.title.startswith(title))
    return [tuple(line.texts) for line in found.lines]


@pytest.mark.parametrize(
    ("results", "ladder", "said"),
    [
        (
            {**SOUND, "pick": right(21, 40)},
            None,
            "It can see and walk, but it picks badly (52% right).",
        ),
        (
            {**SOUND, "see": right(8, 20), "pick": right(21, 40)},
            None,
            "It is blind (40% right). It also fails to pick, which may follow from that.",
        ),
        (
            {"see": right(8, 20), "walk": up_to(3), "pick": right(21, 40)},
            None,
            "fails to walk and pick, which may follow from that, or from guessing throughout.",
        ),
        (
            {"walk": up_to(999), "pick": right(21, 40)},
            None,
            "It can walk, but it picks badly (52% right). "
            "There is not enough data to say that it can see, which that rests on.",
        ),
        (
            {**SOUND, "see": right(5, 20) + [NO_ANSWER] * 20},
            None,
            "It is blind (25% of its readable answers right; 20 of 40 could not be read).",
        ),
        (
            {"see": [NO_ANSWER] * 2, "pick": [NO_ANSWER, 1]},
            None,
            "Its replies to 3 of 4 questions could not be read. "
            "If they were cut off, try a condition with a larger token cap.",
        ),
        ({**SOUND, "walk": up_to(40)}, up_to(3), "shorter still, so that is not the whole cause."),
        (
            {"see": right(0, 20), "pick": right(22, 40)},
            None,
            "It is near chance on every skill that it played, so no one cause stands out.",
        ),
        (
            {"see": right(0, 3), "pick": right(2, 3)},
            None,
            "There is not enough data to name a cause. "
            "So far, none of its scores can be told from chance.",
        ),
        (
            {**SOUND, "see": right(0, 7)},
            None,
            "not enough data to name a cause. It can walk and pick.",
        ),
        (
            {**SOUND, "see": [1] * 4 + [NO_ANSWER] * 16},
            None,
            "on see, too many of its replies were cut off or unreadable. "
            "If they were cut off, try a condition with a larger token cap.",
        ),
        (SOUND, None, "It can see, walk and pick. There is not enough data on its planning."),
        (SOUND, up_to(999), "It solves 100% of the planning levels, and no defect shows."),
        (SOUND, up_to(10), 'what most often ended its lost levels was "a trap" (12 of 12).'),
    ],
)
def test_the_conclusion_says_only_what_the_data_support(store, results, ladder, said):
    answer(store, results)
    if ladder:
        store.play(store.row("m"), "ladder", ladder)
    assert conclusion(diagnose(store)).endswith(said)


def test_planning_is_of_the_same_weights_and_condition_and_has_the_anchors_floor(store):
    answer(store, {"see": [1]}, weights="new")
    store.play(store.row("m", weights="old"), "ladder", up_to(999))
    store.play(store.row("m", "other", weights="new"), "ladder", up_to(999)[:12])
    store.play(store.row("m", weights="new"), "ladder", up_to(3)[:10])
    store.play(store.anchor("solver"), "ladder", [1] * 20)
    store.play(store.anchor("random"), "ladder", right(1, 20))
    diagnosis = diagnose(store)
    assert table(diagnosis, "Skills")[-1][:5] == ("planning", "10", "30%", "10% to 61%", "10%")
    assert table(diagnosis, "What ended") == [("a trap", "7", "100%")]
    assert table(diagnosis, "Conditions") == [
        ("maze: other", "10", "100%", "30%", "+70", "+22 to +95", "helps")
    ]


def test_a_prompt_is_set_against_equal_settings_and_few_levels_rule_out_nothing(store):
    answer(store, SOUND)
    thinks, other = {"thinking": True}, {"name": "other"}
    store.play(store.row("m"), "ladder", up_to(9))
    store.play(store.row("m", "think", settings=thinks), "ladder", up_to(999))
    store.play(store.row("m", "both", settings=thinks, prompt=other), "ladder", up_to(999))
    store.play(store.row("m", "other", prompt=other), "ladder", up_to(9)[:3])
    diagnosis = diagnose(store)
    assert [(line[0], line[-1]) for line in table(diagnosis, "Conditions")] == [
        ("maze: both, against think", "none seen"),
        ("maze: other", "not enough data"),
        ("maze: think", "helps"),
    ]
    assert commands(diagnosis) == [
        "puzzlebench run m.suite.toml --model m --condition standard "
        """--condition other --tier ladder --levels 20"""
    ]


def test_the_commands_ask_for_what_is_missing_and_no_more(store):
    answer(store, {"see": right(20, 20), "walk": up_to(999)[:5], "pick": right(33, 40)}, "a b'c")
    store.play(store.row("a b'c", rules={"size": 9}), "ladder", up_to(9)[:5])
    who = ["--model", "a b'c", "--condition", "standard", "--tier"]
    assert [shlex.split(command)[2:] for command in commands(diagnose(store), ["--db", "x"])] == [
        ["quiz.suite.toml", *who, "walk", "--db", "x"],
        ["quiz.suite.toml", *who, "pick", "--levels", "80", "--db", "x"],
        ["YOUR.suite.toml", *who, "ladder", "--db", "x"],
    ]


def test_an_effect_under_changed_rules_is_fetched_on_its_own_tier(store):
    answer(store, SOUND)
    store.play(store.row("m"), "ladder", up_to(9))
    for condition in ("standard", "other"):
        store.play(store.row("m", condition, rules={"size": 9}), "easy", [1, 0])
    [command] = suggested = commands(diagnose(store))
    assert command.startswith("puzzlebench run YOUR.suite.toml")
    assert "--tier easy" in command
    assert "In place of YOUR.suite.toml" in own_suite_note(suggested)


def test_a_model_that_answered_no_question_is_told_how_to(store):
    store.play(store.row("m", "coached", prompt={"name": "coached"}), "ladder", up_to(9))
    assert diagnoses(store.load().games, GAMES) == []
    diagnosis = diagnose(store, unasked=True)
    assert conclusion(diagnosis).endswith("It has answered none of the questions yet.")
    assert commands(diagnosis)[0] == (
        "puzzlebench run quiz.suite.toml --model m --condition standard"
    )


def test_a_person_is_not_diagnosed(store):
    """The advice is commands that run a model, and a person has no calls to count as readable."""
    answer(store, SOUND, model="Ada", kind="person")
    store.play(store.row("Bo", kind="person"), "ladder", up_to(9))
    assert diagnoses(store.load().games, GAMES, unasked=True) == []


def test_a_condition_whose_losses_abort_is_not_said_to_help(store):
    answer(store, SOUND)
    store.play(store.row("m"), "ladder", up_to(9))
    history = store.row("m", "history")
    for position in range(20):
        status = "done" if position % 2 else "aborted"
        store.episode(history, "ladder", position, up_to(999)[position], status=status)
    diagnosis = diagnose(store)
    assert table(diagnosis, "Conditions")[0][-1] == "10 unfinished"
    assert commands(diagnosis)[0].endswith("--levels 20")


def test_a_skill_is_not_called_sound_on_the_questions_that_happened_to_finish(store):
    row = store.row("m", game="quiz")
    for position in range(40):
        store.episode(row, "see", position, game="quiz", status=("done", "aborted")[position % 2])
    assert table(diagnose(store), "Skills")[0][-1] == "not enough data"


def test_there_is_one_simulation_horizon_and_it_is_of_readable_answers(store):
    unread = [{**NO_ANSWER, "optimal": length} for length in LENGTHS]
    answer(store, {**SOUND, "walk": up_to(10) + unread})
    answer(store, {**SOUND, "walk": unread}, model="cut")
    cut, diagnosis = diagnoses(store.load().games, GAMES)
    [(_, levels, length, _)] = table(diagnosis, "Horizons")
    assert (levels, f"with a horizon of {length};" in conclusion(diagnosis)) == ("20", True)
    assert cut.horizons == []
