"""JupyterLab itself, on loopback, driven through Chromium as a reader would drive it."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import nbformat
import pytest
from helpers import ROOT, TOY, chromium, command, hash_of, result_of, store, wait_for
from playwright.sync_api import expect

import rlnb
from rlnb.catalogue import notebooks
from rlnb.runs.folder import RunFolder

pytestmark = [pytest.mark.slow, pytest.mark.needs("Chromium")]
PATIENCE = 180_000  # milliseconds
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


def shows(output, text):
    """JupyterLab draws an output some frames after its cell has ended, so this keeps looking."""
    expect(output).to_contain_text(text, timeout=PATIENCE)


class Lab:
    def __init__(self, page, address):
        self.page, self.address = page, address

    def open(self, notebook):
        nbformat.write(notebook, "mine.ipynb")
        self.page.goto(self.address.replace("/lab", "/lab/tree/mine.ipynb"))
        self.page.get_by_text("| Idle").wait_for()

    def menu(self, title, entry):
        self.page.locator(".lm-MenuBar-itemLabel").get_by_text(title, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(entry, exact=True).click()

    def cell(self, code):
        return self.page.locator(".jp-CodeCell").filter(
            has=self.page.locator(".cm-line", has_text=code)
        )

    def has_run(self, code):
        expect(self.cell(code).locator(".jp-InputPrompt")).to_have_text(
            re.compile(r"\[\d+\]"), timeout=PATIENCE
        )
        assert not self.page.locator("[data-mime-type$='stderr']").all_inner_texts()

    def redraws(self, cell, action, picture="img.widget-image"):
        image = cell.locator(picture).first
        before = image.get_attribute("src")
        action()
        expect(image).not_to_have_attribute("src", before, timeout=PATIENCE)
        wait_for(lambda: image.evaluate("image => image.naturalWidth > 100"))

    def drag(self, cell, slider=0):
        track = cell.locator(".noUi-base").nth(slider)
        track.click(position={"x": 0.9 * track.bounding_box()["width"], "y": 1})


@pytest.fixture
def lab(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    own = {
        f"JUPYTER_{name}_DIR": str(tmp_path / f".{name}") for name in ("CONFIG", "DATA", "RUNTIME")
    }
    words = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", *OFFLINE]
    words += ["--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"]
    server = subprocess.Popen(words, env=os.environ | own | {"JUPYTER_TOKEN": token})

    def listening():
        assert server.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        wait_for(listening)
        # JupyterLab draws only the cells in view, so the window is as long as a chapter.
        with chromium(viewport={"width": 1200, "height": 14_000}) as page:
            page.set_default_timeout(PATIENCE)
            yield Lab(page, f"http://127.0.0.1:{port}/lab?token={token}")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{tmp_path.name}.png"))
    finally:
        server.terminate()
        server.wait()


def test_the_curve_moves_stop_saves_later_cells_run_and_training_carries_on(lab):
    notebook = nbformat.read(notebooks()["start_here"], 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("steps = None", "steps = 10**7")
        cell.source = cell.source.replace("out = None", 'out, eval_episodes = "run", 2')
    lab.open(notebook)
    lab.menu("Run", "Run All Cells")
    training, reached = lab.cell("rlnb.train("), [0]
    for _ in range(2):
        lab.redraws(training, lambda: None, "img")
        shows(training, "steps/s")
        lab.menu("Kernel", "Interrupt Kernel")
        shows(training, "Interrupted after")
        lab.has_run("run.policy()")
        assert lab.cell("views.video(").locator("video").evaluate("video => video.play()") is None
        reached.append(rlnb.load("run").summary["env_steps"])
        assert reached[-1] > reached[-2]
        if len(reached) == 2:
            lab.menu("Run", "Run All Cells")
            expect(training).not_to_contain_text("Interrupted after", timeout=PATIENCE)
    unbroken = rlnb.PPO(rlnb.configure(rlnb.PPO, env="Pendulum-v1", steps=10**7))
    while unbroken.env_steps < reached[-1]:
        unbroken.iterate()
    assert hash_of(unbroken.state_dict()["weights"]) == result_of("run")[0]


class Workbench:
    """The first cells of the Dreamer chapter, at a size that trains in a moment."""

    PARAMETERS, SETTINGS, TRAINING = "preset =", "rlnb.configure(", "rlnb.train("

    def __init__(self, lab):
        notebook = nbformat.read(notebooks()["dreamer"], 4)
        wanted = ("import rlnb", self.PARAMETERS, self.SETTINGS, self.TRAINING)
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        notebook.cells = [cell for cell in code if any(word in cell.source for word in wanted)]
        parameters = notebook.cells[1]
        parameters.source = parameters.source.replace("dmc:cartpole-swingup", TOY)
        self.usual = parameters.source = parameters.source.replace('= "laptop"', '= "smoke"')
        self.lab = lab
        lab.open(notebook)
        self.run("import rlnb")

    def start(self, code):
        """Returns the cell, and the number of its last run."""
        cell = self.lab.cell(code)
        before = cell.locator(".jp-InputPrompt").inner_text()
        cell.locator(".cm-content").click()
        self.lab.page.keyboard.press("Control+Enter")
        return cell, before

    def output(self, cell, before):
        prompt = cell.locator(".jp-InputPrompt")
        wait_for(lambda: re.search(r"\d", now := prompt.inner_text()) and now != before)
        self.lab.page.get_by_text("| Idle").wait_for()
        return cell.locator(".jp-OutputArea").first

    def run(self, *cells):
        return [self.output(*self.start(code)) for code in cells][-1]

    def set(self, *lines):
        self.lab.cell(self.PARAMETERS).locator(".cm-content").fill("\n".join([self.usual, *lines]))
        self.run(self.PARAMETERS)

    def train(self, *lines):
        self.set(*lines)
        output = self.run(self.SETTINGS, self.TRAINING)
        shows(output, re.compile("[Ff]inished"))
        return output


@pytest.fixture
def bench(lab):
    return Workbench(lab)


def test_a_misspelt_parameter_gets_papermills_message(bench):
    bench.train()
    message = "Unknown setting 'horizn'. The nearest valid choice is 'horizon'."
    bench.set("horizn = 3")
    for cell in (bench.SETTINGS, bench.TRAINING):
        expect(bench.run(cell)).to_have_text(f"BadInput: {message}", timeout=PATIENCE)
    bench.set("learning_rate = 3")
    shows(bench.run(bench.SETTINGS), re.compile(r"^\s*Warning: Unknown setting 'learning_rate'"))


def test_a_deleted_parameter_has_the_presets_value_again(bench):
    bench.train("kl_weight = 0", "out = 'without'"), bench.train()
    assert rlnb.load("without").config.kl_weight == 0
    assert rlnb.load_runs("outputs").kl_weight.tolist() == [0.3]


def test_edited_parameters_never_show_the_old_run(bench):
    bench.train(), bench.set("seed = 1")
    shows(bench.run(bench.TRAINING), "has changed seed since these settings were made")
    shows(bench.run(bench.SETTINGS, bench.TRAINING), "seed 1")


def test_asking_for_fewer_steps_than_are_done_gets_a_note(bench):
    bench.train("steps = 1000")
    for _ in range(2):
        shows(bench.train("steps = 600"), "done 1,000 steps, more than the 600 asked for")


def test_a_double_click_on_stop_saves_the_run(bench):
    bench.set("steps = 10**7", "updates = 60", "out = 'run'"), bench.run(bench.SETTINGS)
    cell, before = bench.start(bench.TRAINING)
    wait_for(lambda: RunFolder("run").last_logged_step() > 200)
    bench.lab.page.locator("[data-command='notebook:interrupt-kernel']").dblclick(delay=50)
    shown = bench.output(cell, before)
    shows(shown, "Interrupted after")
    shows(shown, f"Interrupted after {RunFolder('run').last_logged_step():,} steps")
    expect(shown).not_to_contain_text("KeyboardInterrupt")


def test_a_run_that_is_extended_has_no_stale_or_mixed_report(bench):
    command("run", "mine.ipynb", "--out", "run")
    assert "after 400 steps" in Path("run/report.html").read_text()
    shows(bench.train("steps = 600", "out = 'run'"), "Finished after 600 steps")
    assert not Path("run/report.html").exists()
    command("report", "run")
    page = Path("run/report.html").read_text()
    assert "after 600 steps" in page and "after 400 steps" not in page


def test_every_widget_answers_its_controls(lab):
    shutil.copytree(ROOT / "tests/releases/format-1", ".", dirs_exist_ok=True)
    for name in ("self_play", "sac"):
        shutil.copytree(ROOT / "tests/releases/format-2" / name, name)
    runs = {
        "play_against": "self_play",
        "action_values": "sac",
        "scrub_dream": "dreamer",
        "steer_dream": "dreamer",
        "step_through": "mappo",
        "play_sokoban": "ppo",
        "play_with": "stag_hunt",
        "scrub_starts": "curriculum",
        "watch_elite": "doom_qd",
    }
    code = [f"views.{view}(rlnb.load('{run}'))" for view, run in runs.items()]
    code.insert(0, "views.q_table([[[n] * 4] for n in range(99)], [[98] * 4], [['S']])")
    cells = map(nbformat.v4.new_code_cell, ["import rlnb\nfrom rlnb import views", *code])
    metadata = nbformat.read(notebooks()["ppo"], 4).metadata
    lab.open(nbformat.v4.new_notebook(cells=list(cells), metadata=metadata))
    lab.menu("Run", "Run All Cells")
    lab.has_run(code[-1])

    def press(label):
        return lambda cell: cell.get_by_role("button", name=label, exact=True).click()

    def pick(cell):
        cell.locator("select").select_option(index=1)

    uses = {
        "scrub_dream": [lab.drag, lambda cell: lab.drag(cell, 1)],
        "steer_dream": [press("New episode"), lambda cell: (lab.drag(cell), press("Step")(cell))],
        "step_through": [lab.drag, pick],
        "play_sokoban": [press("→"), press("Next level")],
        "play_with": [press("stag"), pick],
        "play_against": [press("New game: you begin"), press("4")],
        "scrub_starts": [lab.drag],
        "action_values": [lab.drag],
        "q_table": [lab.drag, lambda cell: cell.locator(".widget-play button").first.click()],
        "watch_elite": [pick, lambda cell: cell.locator(".widget-play button").first.click()],
    }
    for view, actions in uses.items():
        for action in actions:
            lab.redraws(lab.cell(view), partial(action, lab.cell(view)))
    lab.has_run(code[-1])


def test_a_comparisons_link_opens_the_runs_report(lab):
    store(1, 0)
    RunFolder("runs/0 #").report_file.write_text("<p>The run's own page</p>")
    cell = nbformat.v4.new_code_cell("import rlnb\nrlnb.compare('runs').runs()")
    metadata = nbformat.read(notebooks()["compare"], 4).metadata
    lab.open(nbformat.v4.new_notebook(cells=[cell], metadata=metadata))
    lab.menu("Run", "Run All Cells")
    lab.page.locator(".jp-OutputArea a[href*='/files/']").click()  # once JupyterLab has read it
    shows(lab.page.frame_locator(".jp-HTMLViewer iframe").locator("p"), "The run's own page")


def test_in_jupyterlabs_viewer_a_report_names_each_runs_folder_in_place_of_a_dead_link(lab):
    store(1, 0)
    RunFolder("runs/0 #").report_file.write_text("<p>The run's own page</p>")
    command("run", "compare", "-p", "runs", "runs")
    lab.page.goto(lab.address.replace("/lab", "/lab/tree/runs/report.html"))
    link = lab.page.frame_locator(".jp-HTMLViewer iframe").locator("a[data-folder]")
    expect(link).to_have_css("pointer-events", "none", timeout=PATIENCE)
    expect(link).to_have_attribute("data-folder", "0 #")
    lab.page.goto(Path("runs/report.html").absolute().as_uri())
    lab.page.get_by_role("link", name="report", exact=True).click()
    shows(lab.page.locator("p"), "The run's own page")


def test_a_widgets_still_takes_its_place_once_the_kernel_has_gone(lab):
    code = "from rlnb import views\nviews.q_table([[[0] * 4], [[1] * 4]], [[1] * 4], [['S']])"
    metadata = nbformat.read(notebooks()["ppo"], 4).metadata
    lab.open(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=metadata))
    lab.menu("Run", "Run All Cells")
    still = lab.page.get_by_alt_text("A still of the widget")
    expect(lab.page.locator("img.widget-image")).to_be_visible(timeout=PATIENCE)
    still.wait_for(state="attached")
    expect(still).to_be_hidden()
    lab.menu("File", "Save Notebook")
    wait_for(lambda: "A still" in Path("mine.ipynb").read_text())
    lab.menu("Kernel", "Shut Down Kernel")
    lab.page.get_by_text("No Kernel").first.wait_for()
    lab.page.reload()
    error = lab.page.get_by_text("model not found")
    error.wait_for(state="attached")
    expect(error).to_be_hidden()
    expect(still).to_be_visible()
