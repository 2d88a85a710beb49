"""Starting from another run's experience or world model."""

import warnings
from typing import Any

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.model import LatentModel
from rlnb.methods.worldmodel.settings import LatentSettings, WorldModelSettings
from rlnb.rl.replay import Replay
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder, differences

_TASK = ("env", "env_args", "wrappers", "train_wrappers")
_VIEW = ("obs", "action_repeat")
_SHAPE = (
    *("belief", "state_size", "hidden", "units", "reward_layers", "activation", "layer_norm"),
    *("convolutions", "image_side", "channels", "bits", "normalise"),
    *("classes", "symlog", "bins", "reward_multiplier", "latent", "group"),
)


def _open(settings: LatentSettings, spec: Spec, name: str, same: tuple[str, ...], part: str) -> Any:
    folder = RunFolder(getattr(settings, name))
    folder.summary()
    usual = WorldModelSettings.defaults()
    theirs, ours = usual | folder.config(), usual | settings.stored()
    if "replay_from" not in folder.config():
        raise BadInput(f"{name} = {folder.path} is not a run of a world-model method.")
    same = tuple(name for name in same if name in theirs and name in ours)
    if found := differences({k: theirs[k] for k in same}, {k: ours[k] for k in same}):
        raise BadInput(
            f"{name} = {folder.path} does not fit this run: {'; '.join(found)}. "
            "Give this run the same values, or borrow from another."
        )
    state = Checkpoints(folder.path).load(only=[part, "spec"])
    other = "; ".join(differences({k: theirs[k] for k in _TASK}, {k: ours[k] for k in _TASK}))
    if not spec.fits(Spec.from_stored(state["spec"])):
        raise BadInput(
            f"{name} = {folder.path} does not fit this run, whose observations or actions are "
            f"other: {other or 'it was read otherwise'}. Borrow from a task with the same spaces."
        )
    if other and name == "replay_from":
        warnings.warn(
            f"replay_from holds another task's steps and rewards, and this run learns from them as "
            f"its own: {other}. To take over only what was learned there, use model_from.",
            stacklevel=2,
        )
    return state[part]


def borrow_replay(settings: LatentSettings, spec: Spec) -> Replay:
    replay = Replay(settings.replay_rows)
    replay.load_state_dict(_open(settings, spec, "replay_from", _VIEW, "training")["replay"])
    return replay


def borrow_model(settings: LatentSettings, spec: Spec, model: LatentModel) -> None:
    weights = _open(settings, spec, "model_from", _VIEW + _SHAPE, "weights")["model"]
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise BadInput(
            f"The model in model_from = {settings.model_from} has other parts than this one. "
            "Use the same class, and set continuation_weight to 0 in both runs or in neither."
        ) from None
