"""What to say to a setting that does not exist: often it is another library's name for ours."""

from collections.abc import Collection

from rlnb.runs.errors import nearest

# Stable-Baselines3's and CleanRL's names, and the settings that do that job in any of our methods.
SYNONYMS = {
    "activation_fn": ["activation"],
    "alpha": ["temperature"],
    "anneal_lr": ["lr_decay"],
    "batch_size": ["batch", "minibatches"],
    "buffer_size": ["replay_rows"],
    "clip_coef": ["clip_range"],
    "clip_range_vf": ["value_clip"],
    "clip_vloss": ["value_clip"],
    "cuda": ["device"],
    "end_e": ["epsilon"],
    "ent_coef": ["entropy", "temperature"],
    "env_id": ["env"],
    "env_kwargs": ["env_args"],
    "eval_freq": ["eval_every"],
    "exploration_final_eps": ["epsilon"],
    "exploration_fraction": ["explore_share"],
    "gae_lambda": ["lam"],
    "gamma": ["discount"],
    "gradient_steps": ["updates"],
    "learning_rate": ["lr", "model_lr", "actor_lr", "critic_lr"],
    "learning_starts": ["seed_steps"],
    "log_std_init": ["start_std"],
    "max_grad_norm": ["clip"],
    "n_envs": ["envs"],
    "n_epochs": ["epochs"],
    "n_eval_episodes": ["eval_episodes"],
    "n_steps": ["rollout", "n_step"],
    "n_timesteps": ["steps"],
    "net_arch": ["units", "layers"],
    "norm_adv": ["normalise_advantages"],
    "normalize": ["normalise"],
    "normalize_advantage": ["normalise_advantages"],
    "num_envs": ["envs"],
    "num_minibatches": ["minibatches"],
    "num_steps": ["rollout"],
    "ortho_init": ["orthogonal"],
    "policy_frequency": ["actor_every"],
    "policy_lr": ["actor_lr", "lr"],
    "q_lr": ["critic_lr", "lr"],
    "target_network_frequency": ["target_every"],
    "target_update_interval": ["target_every"],
    "tau": ["target_rate"],
    "tensorboard_log": ["log_to"],
    "total_timesteps": ["steps"],
    "track": ["log_to"],
    "train_freq": ["collect_steps"],
    "update_epochs": ["epochs"],
    "vf_coef": ["value_weight"],
}
# Where a value cannot be carried over as it is.
_UNITS = {
    ("batch_size", "batch"): "In a world model, it counts sequences, not steps.",
    ("batch_size", "minibatches"): "It is their number: envs × rollout ÷ batch_size.",
    ("clip_range_vf", "value_clip"): "It is in standard units, and 0 is off.",
    ("clip_vloss", "value_clip"): "It is a width in standard units, and 0 is off.",
    ("log_std_init", "start_std"): "It is the spread itself, not its logarithm.",
    ("target_network_frequency", "target_every"): "It counts updates, not steps.",
    ("target_update_interval", "target_every"): "It counts updates, not steps.",
}


def unknown_setting(name: str, settings: Collection[str]) -> str:
    if ours := [setting for setting in SYNONYMS.get(name, []) if setting in settings]:
        hint = f"Use {' or '.join(map(repr, ours))}. {_UNITS.get((name, ours[0]), '')}"
    elif name in SYNONYMS:
        hint = "This method has none like it: `rlnb list NOTEBOOK` gives those it has."
    else:
        hint = nearest(name, settings)
    return f"Unknown setting {name!r}. {hint}".strip()
