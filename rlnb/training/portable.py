"""Opening the policy of a user's method without their class, where that is sure to be right."""

from typing import Any

from torch import nn

from rlnb.catalogue import METHODS, method_of
from rlnb.envs.spaces import Spec
from rlnb.methods.base import Method
from rlnb.rl.policies import Actor, ActorPolicy, Policy
from rlnb.runs.errors import BadInput
from rlnb.runs.ownership import is_users
from rlnb.runs.randomness import Randomness
from rlnb.runs.settings import Settings

TO_PLAY = ("spec", "weights", "values", "policy")  # the entries of a checkpoint that a policy needs
# A subclass that replaces only these, or a name that ends in "loss", still acts as its parent does.
_LEARNING = {"learn", "update", "improve", "model_losses", "learning_rate", "prepare", "explore"}
_LEARNING |= {"task_reward", "curiosity_reward", "imagine", "update_actor_critic", "usual_counts"}
_LEARNING |= {"draw_weights", "teacher", "Member", "Settings", "notebook", "__init__"}


def portable_policy(method: Method) -> dict[str, Any] | None:
    """What a checkpoint needs to give the policy. None if only the method's class can."""
    with Randomness(0):
        if notebook := _acts_like(method):
            return {"method": notebook}
        policy = method.policy()
    if type(policy) is ActorPolicy and type(policy.actor) is Actor:
        usual = policy.actor.sizes
        with Randomness(0):
            if repr(policy.actor) == repr(Actor(policy.spec, **usual)):
                return {"actor": usual, "weights": policy.actor.state_dict()}
    return None


def _acts_like(method: Method) -> str | None:
    """The notebook of the shipped method whose policy this one has."""
    own = [kind for kind in type(method).mro() if is_users(kind)]
    shipped: Any = next(kind for kind in type(method).mro() if kind not in own)
    if shipped.notebook not in METHODS or method_of(shipped.notebook) is not shipped:
        return None
    names = {name for kind in own for name, value in vars(kind).items() if _is_code(name, value)}
    names |= {name for name, value in vars(method).items() if callable(value)}
    replaced = {name for name in names if hasattr(shipped, name)}
    if any(name not in _LEARNING and not name.endswith("loss") for name in replaced):
        return None
    if replaced & {"__init__", "Settings"}:  # it may add networks, but not exchange one
        try:
            usual = shipped(_settings_of(shipped, dict(method.settings)), method.spec)
            usual.load_state_dict(_state_for(usual, method.state_dict()))
        except (BadInput, RuntimeError):
            return None
        for name, network in usual.parts():
            if isinstance(network, nn.Module) and not _alike(network, getattr(method, name)):
                return None
    return shipped.notebook


def _is_code(name: str, value: Any) -> bool:
    return callable(value) or not name.startswith("_")


def _alike(one: nn.Module, other: Any) -> bool:
    kinds = [list(map(type, network.modules())) for network in (one, other)]
    return kinds[0] == kinds[1] and repr(one) == repr(other)


def _settings_of(kind: type[Method], values: dict[str, Any]) -> Settings:
    known = {name: value for name, value in values.items() if name in kind.Settings.model_fields}
    return kind.Settings.exactly(known | {"device": "cpu"})


def _state_for(method: Method, state: dict[str, Any]) -> dict[str, Any]:
    names = dict(method.parts())
    return {
        entry: {name: value for name, value in state[entry].items() if name in names}
        for entry in ("weights", "values")
    }


def stand_in(state: dict[str, Any], config: dict[str, Any]) -> Method:
    """A method with the stored policy, from a checkpoint that has a portable one."""
    spec, policy = Spec.from_stored(state["spec"]), state["policy"]
    if "method" in policy:
        kind = method_of(policy["method"])
        method = kind(_settings_of(kind, config), spec)
        method.load_state_dict(_state_for(method, state))
        return method
    actor = Actor(spec, **policy["actor"])
    actor.load_state_dict(policy["weights"])
    return _OnlyAnActor(_settings_of(_OnlyAnActor, config), actor)


class _OnlyAnActor(Method):
    def __init__(self, settings: Settings, actor: Actor):
        super().__init__(settings, actor.spec)
        self.actor = actor

    def iterate(self) -> dict[str, float]:
        raise BadInput("Training needs the run's own class: rlnb.load(folder, method=...).")

    def policy(self) -> Policy:
        return ActorPolicy(self.actor, self.settings)
