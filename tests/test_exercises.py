"""Each exercise accepts its solution, and turns down its starting point and each usual slip."""

import re

import pytest
import torch
from helpers import blocks

import rlnb
from rlnb.catalogue import cells_of, notebooks
from rlnb.exercises.check import EXERCISES

SOLUTIONS = {}
exec("\n".join(blocks("docs/solutions.md", "python")), SOLUTIONS)


def exercises_of(chapter):
    sources = ("".join(cell["source"]) for cell in cells_of(chapter))
    return [source for source in sources if "rlnb.check_answer(" in source]


def answer(name, function):
    def named(*arguments):
        return function(*arguments)

    named.__name__ = name
    return rlnb.check_answer(named)


def test_each_chapter_has_two_or_three_and_each_exercise_one_chapter():
    cells = [exercises_of(name) for name in notebooks() if name != "start_here"]
    assert {len(own) for own in cells} <= {2, 3}
    names = re.findall(r"check_answer\((\w+)\)", "".join(sum(cells, [])))
    assert sorted(names) == sorted(EXERCISES)


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_is_right_and_each_slip_gets_its_own_hint(name):
    assert (verdict := rlnb.check_answer(SOLUTIONS[name])), verdict
    for hint, slip in EXERCISES[name].slips.items():
        assert not (verdict := answer(name, slip)) and hint in repr(verdict)


@pytest.mark.parametrize("chapter", notebooks())
def test_a_cell_starts_unanswered_or_with_a_bug_that_has_a_hint(chapter):
    for source in exercises_of(chapter):
        definition, call = source.rsplit("\n", 1)
        exec(definition, names := {"rlnb": rlnb})
        verdict, hints = eval(call, names), EXERCISES[re.search(r"\((\w+)", call)[1]].slips
        assert not verdict and any(hint in repr(verdict) for hint in ["Not answered", *hints])


@pytest.mark.parametrize(
    "wrong, says",
    [
        (lambda *x: -SOLUTIONS["clipped_loss"](*x), "Its sign is wrong"),
        (lambda *x: SOLUTIONS["clipped_loss"](*x).mean(), r"shape is \[\], and should be \[2\]"),
        (lambda ratio, *_: ratio / 0, "not finite"),
        (lambda ratio, *_: ratio[99], "It raised.*out of bounds.*\n  ratio = "),
        (lambda *_: "words", "It raised"),
        (lambda ratio, *_: ratio.zero_(), r"by hand.\n  ratio = \[(?!0.0, 0.0)"),
    ],
)
def test_any_other_mistake_is_described(wrong, says):
    assert re.search(says, repr(answer("clipped_loss", wrong)))


def test_checking_moves_no_generator_and_a_renamed_function_is_named():
    before = torch.get_rng_state()
    rlnb.check_answer(SOLUTIONS["gae"])
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(rlnb.BadInput, match="nearest valid choice is 'clipped_loss'"):
        answer("my_clipped_loss", print)
