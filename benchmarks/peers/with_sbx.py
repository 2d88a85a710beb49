"""SBX's side: Stable-Baselines3's methods, in JAX."""

import sbx
import zoo
from common import SAC_EVERY, serve


def to_score(task: str, seed: str) -> float:
    """The Zoo's PPO for Pendulum needs gSDE, which SBX lacks. So there it has the Zoo's SAC."""
    if task != "Pendulum-v1":
        return zoo.to_score(sbx.PPO, task, seed)
    judge = zoo.Judge(task, SAC_EVERY)
    sbx.SAC("MlpPolicy", task, 1e-3, seed=int(seed)).learn(20_000, judge)
    return judge.finished_at


serve(zoo.works(sbx.PPO) | {"to_score": to_score})
