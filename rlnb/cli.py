"""The command line: arguments in, exit code out. Each command imports only what it needs."""

import argparse
import json
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

from rlnb.notebook.startup import skip_slow_imports
from rlnb.runs.errors import BadInput, RunFailed, nearest

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
Arguments = argparse.Namespace


def list_(args: Arguments) -> None:
    """Notebooks and environments; or one notebook's settings."""
    from rlnb.notebook import listing

    print(listing.settings_of(args.notebook) if args.notebook else listing.overview())


def check(args: Arguments) -> None:
    """Play a few episodes of an environment, and say how it is read and which methods take it."""
    from rlnb.notebook.check import examine

    for line in examine(_once_each([*args.p, ("env", args.env)])):
        print(line, flush=True)


def run(args: Arguments) -> None:
    """Execute a notebook, and write its report. The same command again continues the run."""
    from rlnb.catalogue import find_notebook
    from rlnb.notebook.launch import launch
    from rlnb.runs.files import read_yaml

    parameters: dict[str, Any] = {}
    for file in args.file:
        parameters |= read_yaml(file)
    flags = [(name, getattr(args, name)) for name in ("preset", "out") if getattr(args, name)]
    launch(find_notebook(args.notebook), parameters | _once_each([*args.p, *flags]))


def resume(args: Arguments) -> None:
    """Continue a run with its stored settings. This executes the notebook in its folder."""
    from rlnb.notebook import launch
    from rlnb.runs.folder import RunFolder

    launch.resume(RunFolder(args.folder), _once_each(args.p))


def eval_(args: Arguments) -> None:
    """Score a run's final policy."""
    from rlnb.runs.outcome import score_text
    from rlnb.training.run import load

    score = load(args.folder).evaluate(args.episodes, args.seed, args.env_args, args.best)
    print(json.dumps(score) if args.json else score_text(score))


def export(args: Arguments) -> None:
    """Write a run's policy as one ONNX file, check it, and print the lines that play it."""
    from rlnb.training.run import load

    print(load(args.folder).export(args.to, args.best))


def report(args: Arguments) -> None:
    """Write the HTML report of a run folder, a sweep folder or an executed notebook."""
    from rlnb.notebook.kernel import read_notebook
    from rlnb.notebook.report import report_notebook, report_run
    from rlnb.runs.folder import RunFolder
    from rlnb.runs.manifest import MANIFEST
    from rlnb.sweeps.sweep import report_sweep

    if args.path.is_file():
        path = report_notebook(read_notebook(args.path), args.path.with_suffix(".html"))
    else:
        path = (
            report_sweep(args.path)
            if (args.path / MANIFEST).exists()
            else report_run(RunFolder(args.path))
        )
    print(f"Report: {path}")


def sweep(args: Arguments) -> None:
    """Do every run of a sweep file, and compare them. The same command again continues."""
    from rlnb.sweeps.sweep import run_sweep

    where = args.jobs, args.cluster, args.index
    run_sweep(args.file, args.out, *where, args.dry_run, args.afresh, args.full_reports)


def init(args: Arguments) -> None:
    """Copy the notebooks to a folder of your own."""
    from rlnb.notebook.listing import copy_notebooks

    print(copy_notebooks(args.folder))


def doctor(args: Arguments) -> None:
    """What works on this machine, and how to fix the rest."""
    from rlnb.notebook.doctor import examine

    if not examine():
        raise RunFailed("Notebooks cannot run here. Install rlnb again in a new environment.")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _parser() -> tuple[argparse.ArgumentParser, dict[str, Any]]:
    parser = _Parser(prog="rlnb", description="A workbook for deep reinforcement learning.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    sub = {}
    for function in (list_, check, run, resume, eval_, export, report, sweep, init, doctor):
        name, about = function.__name__.rstrip("_"), function.__doc__
        sub[name] = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        sub[name].set_defaults(function=function)
    sub["list"].add_argument("notebook", nargs="?")
    sub["run"].add_argument("notebook", help="a name from `rlnb list`, or a path")
    for name in ("resume", "eval", "export", "init"):
        sub[name].add_argument("folder", type=Path)
    sub["check"].add_argument("env", help="a name, as the setting env takes it")
    for name in ("check", "run", "resume"):
        pair = ("NAME", "VALUE")
        sub[name].add_argument(
            "-p", nargs=2, metavar=pair, action="append", default=[], help="a setting"
        )
    sub["run"].add_argument(
        "-f", "--file", type=Path, action="append", default=[], help="settings as YAML or JSON"
    )
    sub["run"].add_argument("--preset", help="smoke, general, laptop (the default) or paper")
    sub["run"].add_argument("--out", help="the run folder; by default one under outputs/")
    sub["eval"].add_argument("--episodes", type=int)
    sub["eval"].add_argument("--seed", type=int)
    sub["eval"].add_argument("--env-args", metavar="MAPPING", help="changes, such as {g: 5}")
    sub["eval"].add_argument("--json", action="store_true", help="print the score as JSON")
    for name in ("eval", "export"):
        sub[name].add_argument(
            "--best", action="store_true", help="the best policy on the curve, not the final one"
        )
    sub["export"].add_argument("--to", metavar="FILE.onnx", help="by default in the run's folder")
    sub["report"].add_argument("path", type=Path)
    sub["sweep"].add_argument("file", type=Path)
    sub["sweep"].add_argument("--out", type=Path, help="by default outputs/ and the file's name")
    sub["sweep"].add_argument("--dry-run", action="store_true", help="check and list the runs")
    sub["sweep"].add_argument(
        "--afresh", action="store_true", help="set aside runs of an older preset or length"
    )
    sub["sweep"].add_argument(
        "--full-reports", action="store_true", help="videos for every seed, not only the first"
    )
    where = sub["sweep"].add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, default=1, help="runs side by side on this machine")
    where.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler")
    where.add_argument("--index", type=int, help="do this one run, counted from 0")
    return parser, sub


def _once_each(pairs: list[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in pairs:
        value = value.removeprefix("\0")
        if values.setdefault(name, value) != value:
            raise BadInput(f"{name} is given twice, as {values[name]!r} and {value!r}. Keep one.")
    return values


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    # argparse would take a value such as -1e-3 for an option. No real argument holds this mark.
    words = [
        "\0" + word if i > 1 and words[i - 2] == "-p" else word for i, word in enumerate(words)
    ]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    skip_slow_imports()
    try:
        parser, commands = _parser()
        if words and not words[0].startswith("-") and words[0] not in commands:
            raise BadInput(f"Unknown command {words[0]!r}. {nearest(words[0], commands)}")
        args = parser.parse_args(words or ["--help"])
        args.function(args)
    except (BadInput, RunFailed) as error:
        print(f"rlnb: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, BadInput) else FAILED
    except KeyboardInterrupt:
        print("rlnb: Stopped. The same command carries on from here.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as in `rlnb list | head`
        sys.stdout = None
    except OSError as error:
        print(f"rlnb: {error}", file=sys.stderr)
        return FAILED
    return DONE
