"""sheeprl's side, through its own command line. Its video, logs and checkpoints are off."""

import sys
import time

from common import DREAMER, DREAMER_V3, GOAL, REPEAT, laps, serve
from sheeprl import cli
from sheeprl.algos.dreamer_v1 import dreamer_v1
from sheeprl.algos.dreamer_v3 import dreamer_v3

ACTIVATIONS = {"elu": "ELU", "silu": "SiLU"}


class Measured(BaseException):
    """Carries a result out of the training loop."""


def launch(obs: str, precision: str, words: str) -> float:
    pixels = obs == "pixels"
    keys = {"cnn": "rgb" * pixels, "mlp": "state" * (not pixels)}
    sys.argv[1:] = f"""{words} env=dmc env.wrapper.domain_name=cartpole env.num_envs=1
        env.wrapper.task_name=swingup env.wrapper.from_pixels={pixels} env.max_episode_steps=-1
        env.wrapper.from_vectors={not pixels} env.action_repeat={REPEAT} env.capture_video=False
        fabric.precision={"32-true" if precision == "float32" else "bf16-mixed"}
        buffer.size=20000 buffer.memmap=False checkpoint.every=0""".split()
    for side in ("encoder", "decoder"):
        sys.argv += [f"algo.{kind}_keys.{side}=[{key}]" for kind, key in keys.items()]
    try:
        cli.run()
    except Measured as result:
        return result.args[0]
    raise RuntimeError("sheeprl ended before it was measured")


def quiet_run(experiment: str, algorithm: str, model: str) -> str:
    words = [f"algo.{word}" for word in algorithm.split()]
    words += [f"algo.world_model.{word}" for word in model.split()]
    return " ".join([f"exp={experiment} metric.log_level=0", *words])


def time_updates(algorithm) -> None:
    train, stopwatch = algorithm.train, laps(1)

    def timed(*arguments) -> None:
        if next(stopwatch, "over"):
            raise Measured(None)
        train(*arguments)

    algorithm.train = timed


def dreamer(obs: str, precision: str) -> None:
    s = DREAMER[obs]
    time_updates(dreamer_v1)
    model = f"""stochastic_size={s["state_size"]} recurrent_model.recurrent_state_size={s["belief"]}
        transition_model.hidden_size={s["belief"]} representation_model.hidden_size={s["belief"]}
        encoder.mlp_layers=2 observation_model.mlp_layers=2
        encoder.cnn_channels_multiplier={s["channels"]}"""
    algorithm = f"""per_rank_batch_size={s["batch"]} per_rank_sequence_length={s["sequence"]}
        horizon={s["horizon"]} dense_units={s["units"]} actor.mlp_layers={s["actor_layers"]}
        critic.mlp_layers={s["critic_layers"]} learning_starts=125 per_rank_pretrain_steps=1000
        dense_act=torch.nn.{ACTIVATIONS[s["activation"]]}
        compile.enabled=false"""
    launch(obs, precision, quiet_run("dreamer_v1", algorithm, model))


def third_dreamer() -> None:
    """Its encoder of two hidden layers is rlnb's, which has one and then a linear output."""
    s = DREAMER_V3
    time_updates(dreamer_v3)
    model = f"""stochastic_size={s["state_size"]} discrete_size={s["classes"]}
        recurrent_model.recurrent_state_size={s["belief"]} reward_model.bins={s["bins"]}
        transition_model.hidden_size={s["hidden"]} representation_model.hidden_size={s["hidden"]}"""
    algorithm = f"""per_rank_batch_size={s["batch"]} per_rank_sequence_length={s["sequence"]}
        horizon={s["horizon"]} dense_units={s["units"]} mlp_layers=2 critic.bins={s["bins"]}
        learning_starts=125 per_rank_pretrain_steps=1000"""
    launch("state", "float32", quiet_run("dreamer_v3", algorithm, model))


def swing_up(seed: str, limit: str, precision: str) -> float:
    """DreamerV3 at its smallest. It scores only its training episodes, so any of those counts."""
    stats, began = dreamer_v3.get_episode_stats, []

    def watched(infos):
        began.append(time.perf_counter())
        episodes, spent = list(stats(infos)), began[-1] - began[0]
        if spent > float(limit) or any(score >= GOAL for _, score, _ in episodes):
            raise Measured(spent if spent <= float(limit) else float("inf"))
        return episodes

    dreamer_v3.get_episode_stats = watched
    words = f"exp=dreamer_v3 algo=dreamer_v3_XS seed={seed} algo.replay_ratio=0.5"
    return launch("state", precision, f"{words} algo.learning_starts=375")


serve({"dreamer": dreamer, "dreamer_v3": third_dreamer, "swing_up": swing_up})
