"""Each setting changes what is learned, or is shown to do its own job in the test named here."""

import functools

import pytest
import toys
from helpers import METHODS, hash_of, trained

import rlnb

# Name: its other value, and what else must be set for it to matter.
PIXELS, OVERSHOOT = {"obs": "pixels"}, {"overshooting": 3}
CHANGES = {
    "env": ("Pendulum-v1", {}),
    "env_args": ({"sign": 2}, {}),
    "preset": ("laptop", {"updates": 1}),
    "action_range": (3, {"env": "dmc:lqr-lqr_2_1", "action_repeat": 1}),
    "seed": (1, {}),
    "steps": (70, {}),
    "envs": (2, {}),
    "action_repeat": (2, {}),
    "time_limit": (7, {}),
    "obs": ("pixels", {}),
    "seed_steps": (40, {}),
    "collect_steps": (10, {}),
    "replay_rows": (20, {}),
    "activation": ("relu", {}),
    "convolutions": ("paper", PIXELS),
    "channels": (2, PIXELS),
    "image_side": (16, PIXELS),
    "bits": (5, PIXELS),
    "image_weight": (1, PIXELS),
    "normalise": (False, {}),
    "likelihood": ("squared_error", {}),
    "overshooting_kl": (3, OVERSHOOT),
    "overshooting_reward": (3, OVERSHOOT),
    "clip": (0.01, {}),
    "precision": ("bfloat16", {}),
    "critics": (2, {}),
    "actor_gradient": ("reinforce", {}),
    "act_with": ("plan", {}),
    "member": (2, {"act_with": "member"}),
    "adapt_steps": (20, {}),
    "candidates": (20, {}),
    "memory_span": (2, {}),
    "layer_norm": (True, {}),
    "recent_share": (0.5, {"envs": 2}),
    "entropy_rate": (0.5, {"target_entropy": 0.6, "start_std": 0.1}),
    "symlog": (False, {}),
    "binary": (True, {"env": toys.Copy, "normalise": False}),
    "scale_returns": (False, {"reward_multiplier": 1e6, "model_lr": 0.1, "updates": 10}),
    "latent": (24, {}),
    "group": (4, {}),
    "plan_from": ("last plan", {}),
    "target_from": ("mean", {}),
    "plan_with_value": (False, {}),
    "target_entropy": (0.6, {"entropy_rate": 0.5, "start_std": 0.3}),
}
ELSEWHERE = {
    "wrappers": "test_evaluation_sees_wrappers_and_not_train_wrappers",
    "train_wrappers": "test_evaluation_sees_wrappers_and_not_train_wrappers",
    "read_as": "test_a_space_with_no_fixed_shape_is_refused_with_a_fix_that_works",
    "reading_rules": "test_release_1s_rules_still_take_a_table_for_an_image",
    "own_time_limit": "test_a_tasks_own_time_limit_wins_over_the_default_alone",
    "minutes": "test_minutes_pauses_with_a_score",
    "threads": "test_threads_and_device_reach_torch",
    "device": "test_threads_and_device_reach_torch",
    "compile": "test_a_compiled_method_learns_the_very_same_weights",
    "out": "test_a_folder_with_anything_else_is_refused_untouched",
    "workers": "test_workers_give_what_one_process_gives_even_for_a_class_with_no_module",
    "eval_every": "test_evaluating_saving_and_looking_change_no_weight",
    "curve_episodes": "test_evaluating_saving_and_looking_change_no_weight",
    "eval_episodes": "test_evaluating_saving_and_looking_change_no_weight",
    "checkpoint_seconds": "test_evaluating_saving_and_looking_change_no_weight",
    "log_to": "test_tensorboard_reads_back_the_metrics_even_after_a_resume",
    "replay_from": "test_a_new_run_copies_another_runs_replay_and_model",
    "model_from": "test_a_new_run_copies_another_runs_replay_and_model",
}
# The two successors share no loss with the others, so all their settings are tried on them too.
OWNERS = {name: m for m in METHODS[3::-1] for name in getattr(rlnb, m).Settings.model_fields}
CASES = [(method, name) for name, method in OWNERS.items()]
CASES += [(m, name) for m in METHODS[4:] for name in getattr(rlnb, m).Settings.model_fields]
OWN_CHANGES = {
    ("DreamerV3", "layer_norm"): (False, {}),
    ("DreamerV3", "free_nats"): (0, {}),
    ("DreamerV3", "kl_weight"): (0.77, {"free_nats": 0}),
    ("DreamerV3", "kl_balance"): (0.77, {"free_nats": 0}),
    ("TDMPC2", "critics"): (3, {}),
    ("TDMPC2", "act_with"): ("policy", {}),
}


def learned(method, **changes):
    return hash_of(trained(getattr(rlnb, method), **changes).state_dict()["weights"])


baseline = functools.cache(learned)


@pytest.mark.parametrize("method, name", [case for case in CASES if case[1] not in ELSEWHERE])
def test_the_setting_changes_the_weights(method, name):
    field = getattr(rlnb, method).Settings.model_fields[name]
    value, needed = CHANGES.get(name, (0.77 if field.annotation is float else 7, {}))
    value, needed = OWN_CHANGES.get((method, name), (value, needed))
    assert field.description
    assert learned(method, **needed | {name: value}) != baseline(method, **needed)
