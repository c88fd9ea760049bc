import pytest

from r2a_ros.errors import DataError, ModelError
from r2a_ros.method import instructions
from r2a_ros.method.instructions import InstructionMatcher, load_encoder, number_tasks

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


def test_the_encoder_knows_a_paraphrase_from_another_task():
    try:
        load_encoder()
    except ModelError as error:
        pytest.skip(str(error))
    matcher = InstructionMatcher(KNOWN)
    paraphrase = matcher.match("stow the block in the drawer")
    assert paraphrase.tasks[1] > 0.9
    assert paraphrase.familiarity == 1
    assert matcher.match("fold the towel").familiarity == 0
