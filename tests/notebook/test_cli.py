import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import ROOT, command, flags, result_of, train, write_notebook

import rlnb
from rlnb.cli import main
from rlnb.notebook.report import report_notebook


def papermill(*words):
    return subprocess.run(
        [sys.executable, "-m", "papermill", *words], capture_output=True, text=True
    )


def test_help_loads_nothing_heavy():
    code = "import sys, rlnb.cli; rlnb.cli._parser(); print({'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_command_checks_notebooks_without_the_grammar_of_addresses():
    def loads_grammar(first):
        code = f"{first}; import nbformat, sys; print(bool(sys.modules.get('rfc3987_syntax')))"
        return subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1]

    assert loads_grammar("pass") == "True", "startup.py has nothing left to skip"
    assert loads_grammar("import rlnb.cli; rlnb.cli.main(['list'])") == "False"


@pytest.mark.parametrize(
    "words, says",
    [
        ("rn dreamer", "nearest valid choice is 'run'"),
        ("run dremer", "nearest valid choice is 'dreamer'"),
        ("list plant", "nearest valid choice is 'planet'"),
        ("run dreamer -p lambda 1", "nearest valid choice is 'lam'"),
        ("run dreamer -p seed 1 -p seed 2", "seed is given twice"),
        ("run dreamer -p seed", "expected 2 arguments"),
        ("run dreamer -f missing.yaml", "Cannot read missing.yaml"),
        ("run dreamer -p horizn 3", "nearest valid choice is 'horizon'"),
        ("run dreamer -p model_lr -1e-3", "It takes a number > 0"),
        ("run dreamer -p env dmc:cartpole-swing", "'dmc:cartpole-swingup'"),
        ("run dreamer -p compare_with nowhere", "nowhere holds no runs"),
        ("run ppo -p learning_rate 1e-3", "Use 'lr'."),
        ("run compare -p run x", "nearest valid choice is 'runs'"),
        ("resume nowhere", "not a run folder"),
        ("eval nowhere", "not a run folder"),
        ("report nowhere", "not a run folder"),
    ],
)
def test_bad_input_is_one_message_exit_2_and_no_folder(words, says, capfd):
    assert main(words.split()) == 2
    out, err = capfd.readouterr()
    assert says in err and err.count("\n") == 1 and not out
    assert not os.listdir()


def test_values_mean_the_same_from_flags_files_and_bare_papermill():
    notebook = write_notebook("short.ipynb", parameters="loud = True")
    given = {
        "normalise": "false",
        "model_lr": "3e-4",
        "replay_rows": "1e6",
        "eval_every": "100_000",
    }
    text = "".join(f"{name}: {value}\r\n" for name, value in given.items())
    Path("given.yaml").write_text(text + "loud: false\r\n", encoding="utf-8-sig")
    assert main(["run", notebook, *flags(**given, loud="false"), "--out", "flags"]) == 0
    assert main(["run", notebook, "-f", "given.yaml", "--out", "file"]) == 0
    assert not papermill(notebook, "out.ipynb", *flags(**given, out="bare")).returncode
    configs = [rlnb.load(folder).config for folder in ("flags", "file", "bare")]
    assert configs[0] == configs[1] == configs[2] and result_of("flags") == result_of("bare")
    assert [configs[0][name] for name in given] == [False, 3e-4, 1_000_000, 100_000]
    assert main(["report", "out.ipynb"]) == 0
    assert Path("out.html").read_text().split("<body>")[1].startswith('<div class="outcome"')


def test_bare_papermill_refuses_a_misspelt_name_before_training():
    result = papermill(write_notebook("short.ipynb"), "out.ipynb", "-p", "sed", "1")
    assert result.returncode and "nearest valid choice is 'seed'" in result.stderr
    assert not Path("outputs").exists()


def test_a_run_pauses_resumes_extends_evaluates_and_repeats(capsys):
    notebook = write_notebook("short.ipynb")
    assert main(["run", notebook, "-p", "minutes", "1e-9", "--out", "a {run}"]) == 0
    assert rlnb.load("a {run}").summary["status"] == "interrupted"
    os.remove(notebook)
    shutil.move("a {run}", "moved")
    assert main(["resume", "moved", "-p", "horizon", "2"]) == 2
    assert main(["resume", "moved", "-p", "steps", "100"]) == 0
    run = rlnb.load("moved")
    assert (run.summary["status"], run.summary["env_steps"]) == ("finished", 100)
    assert capsys.readouterr().out.endswith(f"Report: {run.path.absolute() / 'report.html'}\n")
    assert main(["eval", "moved", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == run.summary["eval"]
    assert (
        main(["run", write_notebook("short.ipynb"), "-f", "moved/config.yaml", "--out", "again"])
        == 0
    )
    assert result_of("again") == result_of("moved")


def test_a_failed_run_exits_1_and_its_report_says_why(capsys):
    faulty = flags(env_args="{fault: raise, at: 30}", eval_every=999)
    assert main(["run", write_notebook("short.ipynb"), *faulty, "--out", "run"]) == 1
    assert "the motor burned out" in capsys.readouterr().err
    top = Path("run/report.html").read_text().split("<body>")[1][:500]
    assert "Failed at step 20: OSError: the motor burned out" in top


def test_a_report_executes_nothing_and_holds_no_script():
    run = train(env_args={"label": "<script>alert(1)</script>"})
    html = nbformat.v4.new_output("display_data", {"text/html": "<script>alert(2)</script>"})
    cell = nbformat.v4.new_code_cell("open('ran', 'w')", outputs=[html])
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), run.path / "notebook.ipynb")
    assert main(["report", str(run.path)]) == 0
    page = (run.path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page and not Path("ran").exists()


def test_printed_text_that_came_in_pieces_is_one_block():
    pieces = [nbformat.v4.new_output("stream", text=text) for text in ("one\nt", "wo\n")]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("f()", outputs=pieces)])
    assert "<pre>one\ntwo\n</pre>" in report_notebook(notebook, Path("page.html")).read_text()
    assert notebook.cells[0].outputs[0].text == "one\nt"


def test_init_copies_the_notebooks_and_keeps_the_users_edits():
    assert main(["init", "mine"]) == 0
    assert sorted(os.listdir("mine")) == sorted(p.name for p in ROOT.glob("notebooks/*.ipynb"))
    Path("mine/dreamer.ipynb").write_text("edited")
    assert main(["init", "mine"]) == 0
    assert Path("mine/dreamer.ipynb").read_text() == "edited"


def test_list_names_notebooks_tasks_and_settings(capsys):
    assert main(["list"]) == main(["list", "actor_pool"]) == main(["list", "compare"]) == 0
    out = capsys.readouterr().out
    assert all(
        word in out
        for word in ("plan2explore", "dmc:walker-walk", "merge | plan | member", "runs =")
    )


def test_without_opengl_training_and_the_report_succeed_and_say_how_to_get_video():
    blind = {"env": os.environ | {"MUJOCO_GL": "off"}}
    command("run", "dreamer", "--preset", "smoke", "--out", "run", **blind)
    assert "apt-get install libosmesa6" in Path("run/report.html").read_text()
    assert "libosmesa6" in command("run", "dreamer", "-p", "obs", "pixels", code=2, **blind)[1]
    out = command("doctor", **blind)[0]
    assert "yes  kernel" in out and "no   rendering" in out
