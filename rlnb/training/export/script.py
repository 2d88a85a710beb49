"""The lines that play an exported policy. Names from a task enter them only as literals."""

from rlnb.envs.actions import Part
from rlnb.envs.spaces import Spec, Team
from rlnb.training.export.observations import input_name
from rlnb.training.export.players import Player

AGENT_PREFIX = "f'{agent}/' + "  # as code, inside the loop over a team's agents


def script(player: Player, file: str, action_repeat: int) -> str:
    spec = player.spec
    team, masked = isinstance(spec, Team), any(agent.masked for agent in spec.agents)
    arguments = ["observation", *["mask"] * masked, *["sample=True"] * bool(player.noise_size)]
    body = ["# observation and mask are dicts by agent."] * (team and masked)
    body += ["# mask has a flag for each choice: 1 where it is legal."] * masked
    body += [f"# Hold each action for {action_repeat:d} steps."] * (action_repeat > 1)
    body += _feed_team(spec) if isinstance(spec, Team) else _feed(spec, "", "")
    if player.noise_size:
        body += [f"feed['noise'][...] = sample * np.random.randn({player.noise_size})"]
    body += ["out = dict(zip(outputs, session.run(outputs, feed)))"]
    body += ["feed['memory'] = out['next_memory']"] * bool(player.memory_size)
    body += _answer_team(spec) if isinstance(spec, Team) else [f"return {_action(spec, '')}"]
    lines = [
        "import numpy as np, onnxruntime",
        "",
        f"session = onnxruntime.InferenceSession({file!r})",
        "outputs, feed = [output.name for output in session.get_outputs()], {}",
        "",
        "def reset():  # at the start of each episode",
        "    feed.update({x.name: np.zeros(x.shape, np.float32) for x in session.get_inputs()})",
        "",
        f"def act({', '.join(arguments)}):",
        *_indented(body),
    ]
    return "\n".join(lines) + "\n"


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _feed(agent: Spec, prefix: str, index: str) -> list[str]:
    lines = []
    for leaf in agent.leaves:
        path = "".join(f"[{part!r}]" for part in leaf.path)
        value = f"mask{index}" if leaf.is_mask else f"observation{index}{path}"
        lines.append(f"feed[{prefix}{input_name(leaf)!r}][...] = {value}")
    return lines


def _action(agent: Spec, prefix: str) -> str:
    def spell(part: Part, name: str) -> str:
        parts = {child.name: spell(child, f"{name}/{child.name}") for child in part.children}
        if part.kind == "dict":
            return "{" + ", ".join(f"{key!r}: {value}" for key, value in parts.items()) + "}"
        if part.kind == "tuple":
            return f"({', '.join(parts.values())},)"
        return array(name, part.shape is None, part.dtype)

    def array(name: str, is_integer: bool, dtype: str) -> str:
        cast = "" if dtype in ("float32", "int64") else f".astype({dtype!r})"
        return f"out[{prefix}{name!r}]{'.item()' if is_integer else cast}"

    if agent.action and not agent.action.is_plain:
        return spell(agent.action, "action")
    return array("action", agent.discrete and not agent.action_shape, agent.action_dtype)


def _for_each_agent(bodies: dict[str, list[str]]) -> list[str]:
    """Agents that take the same lines share them."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, body in bodies.items():
        groups.setdefault(tuple(body), []).append(name)
    lines = []
    for same, names in groups.items():
        own = list(same)
        lines += own if len(groups) == 1 else [f"if str(agent) in {names!r}:", *_indented(own)]
    return ["for agent in observation:", *_indented(lines)]


def _feed_team(team: Team) -> list[str]:
    bodies = {name: _feed(one, AGENT_PREFIX, "[agent]") for name, one in team.members.items()}
    present = f"[name in map(str, observation) for name in {list(team.members)!r}]"
    return [f"feed['present'][...] = {present}", *_for_each_agent(bodies)]


def _answer_team(team: Team) -> list[str]:
    bodies = {
        n: [f"actions[agent] = {_action(one, AGENT_PREFIX)}"] for n, one in team.members.items()
    }
    return ["actions = {}", *_for_each_agent(bodies), "return actions"]
