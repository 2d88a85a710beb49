from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.runs.files import MAX_BYTES, read_yaml, slug, write_yaml
from rlnb.runs.synonyms import SYNONYMS

resolve = rlnb.Dreamer.Settings.resolve


@pytest.mark.parametrize(
    "name, text, meant",
    [
        ("normalise", "false", False),
        ("normalise", "False", False),
        ("normalise", "no", False),
        ("model_lr", "3e-4", 0.0003),
        ("steps", "1e6", 1_000_000),
        ("steps", "100_000", 100_000),
        ("seed", "010", 10),
        ("minutes", "null", None),
        ("env_args", "{g: 9.81, name: a b}", {"g": 9.81, "name": "a b"}),
    ],
)
def test_text_means_what_the_user_meant(name, text, meant):
    Path("s.yaml").write_text(f"{name}: {text}\n")
    for given_ in ({name: text}, read_yaml(Path("s.yaml"))):
        value = getattr(resolve(**given_), name)
        assert value == meant and type(value) is type(meant)


@pytest.mark.parametrize(
    "given_, says",
    [
        ({"horizn": 3}, "'horizn'.*'horizon'"),
        ({"learning_rate": 3}, "Use 'model_lr' or 'actor_lr' or 'critic_lr'"),
        ({"batch_size": 3}, "Use 'batch'. In a world model, it counts sequences"),
        ({"n_epochs": 3}, "This method has none like it"),
        ({"preset": "labtop"}, "'labtop'.*nearest valid choice is 'laptop'"),
        ({"discount": 1.5}, "discount = 1.5.*≥ 0 and ≤ 1"),
        ({"steps": 10.5}, "steps = 10.5.*whole number"),
        ({"steps": True}, "steps = True"),
        ({"model_lr": "nan"}, "model_lr"),
        ({"overshooting": 16, "sequence": 16}, "past the end of a sequence of 16"),
        ({"replay_rows": 3}, "cannot hold one sequence"),
        ({"env": object()}, "Give a name, or the class"),
    ],
)
def test_a_bad_value_is_named_with_what_would_do(given_, says):
    with pytest.raises(rlnb.BadInput, match=says):
        resolve(**given_)


def test_later_wins_default_preset_task_given():
    assert resolve(env="Acrobot-v1").action_repeat == 1
    assert resolve(env="dmc:hopper-hop").action_repeat == 2
    assert resolve(env="dmc:cartpole-swingup").action_repeat == 8
    assert resolve(env="dmc:cartpole-swingup", preset="paper").action_repeat == 2
    assert resolve(env="dmc:cartpole-swingup", action_repeat=3).action_repeat == 3


def test_the_paper_preset_is_the_published_dreamer():
    published = {"belief": 200, "state_size": 30, "units": 400, "batch": 50, "sequence": 50}
    published |= {"horizon": 15, "discount": 0.99, "lam": 0.95, "free_nats": 3, "kl_balance": 1}
    published |= {"model_lr": 6e-4, "actor_lr": 8e-5, "noise": 0.3, "starts": 50 * 50}
    for env in ("dmc:cartpole-swingup", "dmc:walker-walk", "CartPole-v1"):
        assert published.items() <= resolve(preset="paper", env=env, obs="pixels").stored().items()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", " \t\r\n"])
def test_a_file_reads_the_same_from_any_editor(encoding, end):
    Path("s.yaml").write_bytes(end.join(["seed: 3", "out: café", ""]).encode(encoding))
    assert read_yaml(Path("s.yaml")) == {"seed": 3, "out": "café"}


def test_no_break_spaces_from_a_web_page_are_spaces():
    Path("s.yaml").write_text("env_args:\n\xa0\xa0name:\xa0a\xa0b\n", encoding="utf-8")
    assert read_yaml(Path("s.yaml")) == {"env_args": {"name": "a\xa0b"}}


BOMB = "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9))


@pytest.mark.parametrize(
    "text, says",
    [
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("a: " + "[" * 5000, "limit of 16 levels"),
        ("#" * (MAX_BYTES + 1), "limit of 1,000,000 bytes"),
        (BOMB, "limit of 50,000 values"),
        ("- 1", "name: value"),
        ("a: !!python/name:os.getcwd", "line 1"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(text, says):
    Path("s.yaml").write_text(text)
    with pytest.raises(rlnb.BadInput, match=says):
        read_yaml(Path("s.yaml"))


tricky = st.sampled_from(["3e-4", "None", "no", "010", "1_0", "", "a \nb", "2020-01-01", "<<"])
values = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text() | tricky


@given(st.dictionaries(st.text("abc", min_size=1), values))
def test_config_files_read_back_as_written(tmp_path_factory, config):
    path = tmp_path_factory.getbasetemp() / "config.yaml"
    write_yaml(path, config)
    assert read_yaml(path) == config


@given(st.text())
def test_any_text_makes_one_plain_folder_name(text):
    name = slug(text)
    assert Path(name).name == name and name[0] not in ".-" and name.isascii()


def with_presets(rules):
    class Mine(rlnb.PPO.Settings):
        presets = rules

    return Mine


def test_rules_name_their_conditions_and_later_ones_win():
    mine = with_presets(
        [
            {"set": {"lr": 1}},
            {"when": {"env": ["dmc:*", "Acro*"], "preset": "smoke"}, "set": {"lr": 2}},
            {"when": {"env_args.g": 3, "hide": True}, "set": {"lr": 3}},
        ]
    )
    cases = [{}, {"env": "Acrobot-v1"}, {"env": "Acrobot-v1", "preset": "smoke"}]
    cases += [{"env_args": "{g: 3}", "hide": "[]"}, {"env_args": "{g: 3}", "hide": "[0]"}]
    assert [mine.resolve(**case).lr for case in cases] == [1, 1, 2, 1, 3]
    assert with_presets({"smoke *": {"lr": 4}}).resolve(preset="smoke").lr == 4  # release 1's form


@pytest.mark.parametrize(
    "rule, says",
    [
        ({"set": {"lrr": 1}}, "rule 1: unknown setting 'lrr'.*'lr'"),
        ({"when": {"preset": "papr"}, "set": {}}, "preset is never 'papr'.*'paper'"),
        ({"when": {"preset": "paper"}, "set": {"lr": -1}}, "rule 1: lr: .*greater than 0"),
        ({"if": {}, "set": {}}, "Give a list of rules"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_loaded_even_if_it_does_not_apply(rule, says):
    with pytest.raises(rlnb.BadInput, match=says):
        with_presets([rule]).resolve()


def test_other_libraries_names_lead_to_settings_that_exist():
    kinds = rlnb.PPO, rlnb.Dreamer, rlnb.DQN, rlnb.SAC
    ours = {name for kind in kinds for name in kind.Settings.model_fields}
    assert {name for names in SYNONYMS.values() for name in names} <= ours
    assert not ours & SYNONYMS.keys()
