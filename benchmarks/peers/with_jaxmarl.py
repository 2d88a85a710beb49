"""jaxmarl's side: a hundred steps of all worlds as one compiled loop."""

import jax
import jaxmarl
from common import WORLDS, rate, serve
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

STEPS = 100


def simulator(name: str) -> None:
    """Random actions, with observations, rewards and restarts."""
    if name == "mpe:simple_spread":
        env = jaxmarl.make("MPE_simple_spread_v3")
    else:
        env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name.removeprefix("battle:")))
    keys = jax.random.split(jax.random.key(0), (STEPS, WORLDS))
    size, choices = (STEPS, len(env.agents), WORLDS), env.action_space(env.agents[0]).n
    actions = jax.random.randint(keys[0, 0], size, 0, choices)

    def step(state, given):
        chosen = dict(zip(env.agents, given[1], strict=True))
        seen, state, reward, done, _ = jax.vmap(env.step)(given[0], state, chosen)
        return state, (seen, reward, done)  # or the compiler would drop them

    play = jax.jit(lambda *given: jax.lax.scan(step, given[0], given[1:]))
    start = jax.jit(jax.vmap(env.reset))(keys[0])[1]
    rate(lambda: jax.block_until_ready(play(start, keys, actions)), STEPS * WORLDS)


serve({"simulator": simulator})
