import ast
import re
import warnings
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from helpers import flags, result_of

import rlnb
from rlnb.catalogue import METHODS, cells_of, method_of, notebooks
from rlnb.cli import main
from rlnb.envs.adapters import opengl

CHAPTERS = {"start_here": "ppo"} | dict(zip(METHODS, METHODS, strict=True))


@pytest.mark.parametrize("name", CHAPTERS)
def test_each_notebook_runs_at_smoke_into_a_whole_report(name):
    assert main(["run", name, "--preset", "smoke", "--out", "run"]) == 0
    page = Path("run/report.html").read_text()
    assert rlnb.load("run").summary["status"] == "finished"
    assert page.count("<img") >= 2 and "<math" in page and '.ipynb"' not in page
    assert "<video" in page or (not opengl.backend() and opengl.ADVICE[:20] in page)
    assert "\\" not in page.split("<body>")[1] and "Warning" not in page  # no raw TeX
    assert "error:" not in page.split("<body>")[1]
    if name != "start_here":
        assert page.count('class="source"') >= 4 and "has no code named" not in page
        assert page.count('alt="A diagram: ') == 1
        assert "views.diagram" not in BeautifulSoup(page, "html.parser").text
    if name == "doom_qd":  # its agents race each other
        return
    # The notebook adds nothing to the method: a plain script gives the same run.
    method, env = method_of(CHAPTERS[name]), rlnb.load("run").config.env
    rlnb.train(method, rlnb.configure(method, env=env, preset="smoke", out="script"))
    assert result_of("run") == result_of("script")


@pytest.mark.parametrize("name", CHAPTERS)
def test_notebooks_are_clean_and_only_the_parameters_cell_names_settings(name):
    cells = [c for c in nbformat.read(notebooks()[name], 4).cells if c.cell_type == "code"]
    settings = set(method_of(CHAPTERS[name]).Settings.model_fields)
    for cell in cells:
        assert not re.search(r"class \w+\(Method", cell.source)  # or running it twice would stack
        assert not cell.outputs and cell.execution_count is None
        top = [node for node in ast.parse(cell.source).body if not isinstance(node, ast.ClassDef)]
        names = (n for node in top for n in ast.walk(node) if isinstance(n, ast.Name))
        assigned = {n.id for n in names if isinstance(n.ctx, ast.Store)}
        if cell.metadata.get("tags") == ["parameters"]:
            assert assigned - settings == {"compare_with"}
            assert {
                "env",
                "preset",
                "seed",
                "steps",
                "minutes",
                "threads",
                "device",
                "out",
            } < assigned
        else:
            assert not assigned & settings


OWN = """
import toys

class Slope(toys.Reach):
    def step(self, action):
        return super().step(action / 2)

class Method(rlnb.Dreamer):
    class Settings(rlnb.Dreamer.Settings):
        power: float = rlnb.setting(2, "Exponent of the reward loss", gt=1)

    def reward_loss(self, predicted, real):
        return ((predicted - real).abs() ** self.settings.power).mean()
"""


@pytest.mark.slow
def test_a_subclass_in_a_copy_of_the_notebook_trains_resumes_and_loads():
    def write(own):
        notebook = nbformat.read(notebooks()["dreamer"], 4)
        notebook.cells.insert(3, nbformat.v4.new_code_cell(own))
        for cell in notebook.cells:
            cell.source = cell.source.replace('env = "dmc:cartpole-swingup"', "env = Slope")
        nbformat.write(notebook, "mine.ipynb")
        return ["run", "mine.ipynb", *flags(preset="smoke", power=3, workers=1)]

    assert main([*write(OWN), "-p", "steps", "300"]) == 0
    (folder,) = Path("outputs").iterdir()
    assert main(["resume", str(folder), "-p", "steps", "400"]) == 0
    assert main([*write(OWN), "--out", "whole"]) == 0
    assert result_of(folder)[0] == result_of("whole")[0]

    Path("mine.py").write_text("import rlnb\n" + OWN)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(".")
        import mine
    run = rlnb.load(folder, mine.Method, mine.Slope)
    with warnings.catch_warnings(action="error", category=UserWarning):  # it is the same code
        assert run.config.power == 3 and run.evaluate() == run.summary["eval"]

    assert main(write(OWN.replace(".mean()", ".sum()"))) == 0
    (new,) = set(Path("outputs").iterdir()) - {folder}
    assert result_of(new)[0] != result_of(folder)[0]


def test_the_map_names_every_chapter_and_each_leads_to_the_next():
    def links(name, cell=slice(None)):
        text = " ".join("".join(c["source"]) for c in cells_of(name)[cell])
        return re.findall(r"\]\((\w+)\.ipynb\)", text)

    order = links("start_here")
    assert sorted(order) == sorted(notebooks().keys() - {"start_here"})
    assert [links(name, slice(-1, None))[-1] for name in order] == [*order[1:], "start_here"]


def test_every_task_that_a_chapter_names_exists():
    text = "".join("".join(cell["source"]) for name in notebooks() for cell in cells_of(name))
    named = re.findall(r'[`"]((?:dmc|mpe|game|boxes|battle|doom|minatar|pz):[\w.-]+)[`"]', text)
    assert len(set(named)) > 15
    for task in set(named):
        rlnb.make_env(task).close()
