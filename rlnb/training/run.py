"""A stored run, opened for reading. Nothing in its folder is ever executed."""

import os
import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rlnb.catalogue import method_of
from rlnb.envs.make import make_batch, make_single
from rlnb.envs.spaces import Spec
from rlnb.envs.words import one_line
from rlnb.methods.base import Method
from rlnb.methods.evaluate import evaluate
from rlnb.rl.policies import Policy
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.fingerprint import Fingerprint
from rlnb.runs.folder import MEMBERS, RunFolder
from rlnb.runs.metrics import COLUMNS
from rlnb.runs.outcome import outcome_html, outcome_text
from rlnb.runs.ownership import is_users
from rlnb.runs.randomness import Randomness
from rlnb.runs.scenario import copy_in
from rlnb.runs.settings import Settings
from rlnb.training import release_1
from rlnb.training.portable import TO_PLAY, stand_in
from rlnb.training.probe import method_inventories
from rlnb.training.provenance import versions

if TYPE_CHECKING:
    from rlnb.training.export.file import Exported


class Config(dict[str, Any]):
    """A run's settings, as `config.seed` or `config["seed"]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this run has no setting {name!r}") from None


def task_settings(config: Mapping[str, Any], env: Any = None) -> Settings:
    """Those of a run's settings that make its task, without its method's class."""
    # Only world models have `obs`, and their `image_side` shrinks frames that are already made.
    names = [*Settings.model_fields, "obs" if "obs" in config else "image_side"]
    return _Task.exactly(
        {k: config[k] for k in names if k in config} | ({"env": env} if env else {})
    )


class _Task(Settings):
    obs: str = "state"
    image_side: int = 64

    @property
    def frame_side(self) -> int:
        return self.image_side


class Run:
    def __init__(self, folder: RunFolder, method: type[Method] | None = None, env: Any = None):
        self._folder, self._method, self._given_env = folder, method, env
        self._env = env or copy_in(folder.path)
        self.path = folder.path
        self.summary = folder.summary()
        self.config = Config(folder.config())

    @property
    def metrics(self) -> pd.DataFrame:
        return pd.DataFrame(self._folder.read_metrics(), columns=list(COLUMNS))

    @property
    def members(self) -> dict[str, "Run"]:
        """The runs of which a composite run is made, by name."""
        paths = [path.parent for path in self.path.glob(f"{MEMBERS}/*/summary.json")]
        kind = getattr(self._method, "Member", None)
        return {
            path.name: Run(RunFolder(path), kind, self._given_env)
            for path in sorted(paths, key=lambda path: (len(path.name), path.name))
        }

    def policy(self, best: bool = False) -> Policy:
        """The final policy, or the one that scored `best` on the learning curve."""
        return self.method(best).policy()

    def method(self, best: bool = False) -> Any:
        """The trained method on the CPU, to look at. It has no replay and no environment."""
        state = Checkpoints(self.path).load("best" if best else "state", TO_PLAY)
        if self._method is None and state.get("policy") and "patches" not in self.summary["code"]:
            with Randomness(0):
                return stand_in(state, self.config | ({"env": self._env} if self._env else {}))
        kind = self._kind()
        with Randomness(0):
            method = kind(self._settings(kind, device="cpu"), Spec.from_stored(state["spec"]))
        method.load_state_dict(state)
        return method

    def restore(self, method: type[Method] | None = None, /, **changes: Any) -> Any:
        """The whole method, ready to `iterate()` by hand. Nothing that it does is saved.

        A subclass given as `method` takes over the weights, and `changes` replace settings.
        """
        kind, state = method or self._kind(), Checkpoints(self.path).load()
        # A chapter's example takes over a run of the reader's class too, which may have more.
        lacks = self.config.keys() - kind.Settings.model_fields.keys() if method else set()
        config = {name: value for name, value in self.config.items() if name not in lacks}
        device = "cpu" if config["device"] == "cpu" else "auto"  # its GPU may not be here
        config |= {"env": self._env or config["env"], "device": device}
        restored = kind(kind.Settings.exactly(config | changes))
        if method and "method" in self.summary["code"]:
            known = {*dict(restored.parts()), *restored.renamed}
            for group in ("weights", "training"):
                lacks |= state[group].keys() - known
                state[group] = {k: part for k, part in state[group].items() if k in known}
        if lacks:
            message = f"{kind.__name__} takes over without this run's {', '.join(sorted(lacks))}."
            warnings.warn(message, stacklevel=2)
        restored.load_state_dict(state)
        return restored

    def make_env(self) -> Any:
        """The task as the policy meets it: one step holds an action for `action_repeat` steps."""
        return make_single(task_settings(self.config, self._env))

    def evaluate(
        self,
        episodes: int | None = None,
        seed: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        best: bool = False,
    ) -> dict[str, float]:
        """Score the final or `best` policy. With no arguments this repeats the summary's `eval`.

        `env_args` replace those of the same names, to see how it fares on a changed task.
        """
        method = self.method(best)
        given = {"eval_episodes": episodes, "seed": seed}
        s = method.settings.replace(**{k: v for k, v in given.items() if v is not None})
        if env_args:
            s = s.replace(env_args=s.env_args | s.replace(env_args=env_args).env_args)
            with closing(make_batch(s, 1, 0)) as env:
                if not env.spec.fits(method.spec):
                    raise BadInput(
                        f"With env_args {s.env_args}, the task has {one_line(env.spec)}. The "
                        f"policy knows {one_line(method.spec)}. Change only what keeps the spaces."
                    )
        return evaluate(method.policy, s, s.eval_episodes, s.seed)

    def export(self, to: str | os.PathLike[str] | None = None, best: bool = False) -> "Exported":
        """Write the policy as one ONNX file, by default in the run's folder."""
        from rlnb.training.export.file import export

        path = Path(to).expanduser() if to else self.path / "policy.onnx"
        return export(self.method(best), self.make_env, path)

    def _settings(self, kind: type[Method], /, **changes: Any) -> Settings:
        return kind.Settings.exactly(
            self.config | ({"env": self._env} if self._env else {}) | changes
        )

    def _kind(self) -> type[Method]:
        name, code = self.summary["method"], self.summary["code"].get("method")
        kind = self._method or (None if code else method_of(self.summary["notebook"]))
        if kind is None or kind.__name__ != name or bool(code) != is_users(kind):
            raise BadInput(
                f"{self.path} was trained with the class {name}. Define or import it, and pass it: "
                f"rlnb.load(folder, method={name})."
                + (
                    f" Its code is in {self._folder.source_file.name}."
                    if self._folder.source_file.exists()
                    else ""
                )
            )
        if self._has_changed(kind):
            warnings.warn(f"The code of {name} has changed since this run.", stacklevel=3)
        return kind

    def _has_changed(self, kind: type[Method]) -> bool:
        if not self.summary.get("fingerprint"):
            return release_1.fingerprint(kind) != self.summary["code"].get("method")
        then = Fingerprint(**self.summary["fingerprint"])
        parts = {name: found.parts for name, found in method_inventories(kind).items()}
        return bool(then.edits(Fingerprint(parts, conditions=versions()), tuple(parts)))

    def __repr__(self) -> str:
        return outcome_text(self.path, self.summary)

    def _repr_html_(self) -> str:
        return outcome_html(self._folder, self.summary, self.config)


def load(
    folder: str | os.PathLike[str], method: type[Method] | None = None, env: Any = None
) -> Run:
    """Open a run. Pass the `method` or `env` class if the run was made with one of your own."""
    return Run(RunFolder(folder), method, env)
