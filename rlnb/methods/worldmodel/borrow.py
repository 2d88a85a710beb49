"""Starting from another run's experience or world model."""

from typing import Any

from rlnb.methods.worldmodel.model import WorldModel
from rlnb.methods.worldmodel.settings import WorldModelSettings
from rlnb.rl.replay import Replay
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder, differences

_TASK = ("env", "env_args", "obs", "action_repeat")
_SHAPE = (
    *("belief", "state_size", "hidden", "units", "reward_layers", "activation"),
    *("convolutions", "image_side", "channels", "bits", "normalise"),
)


def _open(settings: WorldModelSettings, name: str, same: tuple[str, ...], part: str) -> Any:
    folder = RunFolder(getattr(settings, name))
    folder.summary()
    theirs, ours = folder.config(), settings.stored()
    if "belief" not in theirs:
        raise BadInput(f"{name} = {folder.path} is not a run of a world-model method.")
    if found := differences({k: theirs[k] for k in same}, {k: ours[k] for k in same}):
        raise BadInput(
            f"{name} = {folder.path} does not fit this run: {'; '.join(found)}. "
            "Give this run the same values, or borrow from another."
        )
    return Checkpoints(folder.path).load(only=[part])[part]


def borrow_replay(settings: WorldModelSettings) -> Replay:
    replay = Replay(settings.replay_rows)
    replay.load_state_dict(_open(settings, "replay_from", _TASK, "training")["replay"])
    return replay


def borrow_model(settings: WorldModelSettings, model: WorldModel) -> None:
    weights = _open(settings, "model_from", _TASK + _SHAPE, "weights")["model"]
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise BadInput(
            f"The model in model_from = {settings.model_from} has other parts than this one. "
            "Use the same class, and set continuation_weight to 0 in both runs or in neither."
        ) from None
