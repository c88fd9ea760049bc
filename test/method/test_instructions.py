import pytest

from r2a_ros.errors import DataError, ModelError
from r2a_ros.method import instructions
from r2a_ros.method.instructions import InstructionMatcher, load_encoder, load_nli_model, number_tasks

KNOWN = ["Put the banana in the pot.", "put the cube in the drawer"]


@pytest.mark.parametrize("wording", ["put the banana in the pot", "  PUT the\u00a0banana  in the pot !\n"])
def test_a_demonstrated_wording_needs_no_encoder(wording, monkeypatch):
    monkeypatch.delattr(instructions, "load_encoder")
    match = InstructionMatcher(KNOWN).match(wording)
    assert (match.tasks.tolist(), match.familiarity) == ([1, 0], 1)


def test_spellings_of_one_wording_are_one_task():
    wordings, tasks = number_tasks(["Wave.", "bow", "wave"])
    assert (wordings, tasks.tolist()) == (("Wave.", "bow"), [0, 1, 0])


@pytest.mark.parametrize("instruction", ["", " . ", None])
def test_an_empty_instruction_is_refused(instruction):
    with pytest.raises(DataError, match="banana"):
        InstructionMatcher(KNOWN).match(instruction)


@pytest.fixture(scope="module")
def matcher():
    try:
        load_encoder(), load_nli_model()
    except ModelError as error:
        pytest.skip(str(error))
    return InstructionMatcher(KNOWN)


@pytest.mark.parametrize(("wording", "task"), [("banana goes in the pot", 0), ("store the cube in the drawer", 1)])
def test_a_paraphrase_means_the_same(matcher, wording, task):
    match = matcher.match(wording)
    assert match.tasks[task] > 0.9 and match.familiarity == 1 and match.wording


@pytest.mark.parametrize(
    "wording",
    [
        "fold the towel",
        "take the banana out of the pot",
        "do not put the banana in the pot",
        "put the banana next to the pot",
        "put the apple in the pot",
        "put the banana in the drawer",
    ],
)
def test_another_task_is_unknown_however_alike_it_sounds(matcher, wording):
    match = matcher.match(wording)
    assert match.familiarity == 0 and not match.wording


@pytest.mark.parametrize("wording", ["put the fruit in the pot", "put the pot on the banana", "close the drawer"])
def test_a_vaguer_or_doubtful_wording_is_not_the_same(matcher, wording):
    assert not matcher.match(wording).wording
