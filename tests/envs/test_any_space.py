"""Whatever Gymnasium's checker passes, trains: the task itself checks what it is sent."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import trained
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rlnb
from rlnb.envs import words
from rlnb.envs.reading import Reading

small, starts = st.integers(1, 4), st.integers(-3, 3)
shapes = st.lists(small, max_size=4).map(tuple)
BOUNDS = [(-1, 1), (2, 9), (0, np.inf), (-np.inf, -3), (-np.inf, np.inf), (-1e10, 1e10)]
floats = st.builds(
    lambda bounds, shape, dtype: spaces.Box(*bounds, shape, dtype),
    st.sampled_from(BOUNDS),
    shapes,
    st.sampled_from([np.float32, np.float64]),
)
integers = st.builds(
    lambda high, shape, dtype: spaces.Box(0, high, shape, dtype),
    st.sampled_from([1, 5, 100]),
    st.lists(small, max_size=2).map(tuple),
    st.sampled_from([np.int8, np.uint8, np.int64]),
)
choices = (
    st.builds(spaces.Discrete, small, start=starts)
    | st.builds(
        lambda n, s: spaces.MultiDiscrete(n, start=[s] * len(n)), shapes.filter(len), starts
    )
    | st.builds(spaces.MultiBinary, small)
    | st.just(spaces.MultiDiscrete([[2, 3], [4, 2]]))
    | st.just(spaces.MultiBinary([2, 2]))
)
images = st.sampled_from([(32, 40), (36, 32, 3), (1, 32, 32), (2, 32, 32, 3)]).map(
    lambda shape: spaces.Box(0, 255, shape, np.uint8)
)


def nested(ends):
    def around(inner):
        named = st.dictionaries(st.sampled_from(["a", "b c", "d.e"]), inner, min_size=1)
        return named.map(spaces.Dict) | st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)

    return st.recursive(ends, around, max_leaves=4)


def draw_mask(space, random):
    """In the form that `space.sample` takes."""
    if isinstance(space, spaces.Dict):
        return {key: draw_mask(child, random) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(draw_mask(child, random) for child in space)
    if isinstance(space, spaces.MultiBinary):
        return random.integers(3, size=space.shape, dtype=np.int8)

    def flags(count):
        if np.ndim(count):
            return tuple(map(flags, count))
        return np.int8((random.random(count) < 0.3) | (np.arange(count) == random.integers(count)))

    return flags(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def obeys(action, mask, space):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return all(obeys(action[key], mask[key], space[key]) for key in keys)
    if isinstance(space, spaces.MultiBinary):
        return ((mask == 2) | (mask == action)).all()

    def allowed(index, flags):
        return all(map(allowed, index, flags)) if np.ndim(index) else flags[index] == 1

    return allowed(action - space.start, mask)


class Strict(gym.Env):
    def __init__(self, sees, does, masked=False):
        self.observation_space, self.action_space, self.masked = sees, does, masked
        self.checks = True

    def see(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.mask = draw_mask(self.action_space, self.np_random) if self.masked else None
        return self.observation_space.sample(), {"action_mask": self.mask} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.see()

    def step(self, action):
        assert action in self.action_space, action
        assert not (self.masked and self.checks) or obeys(action, self.mask, self.action_space)
        self.t += 1
        obs, info = self.see()
        return obs, self.np_random.normal(), self.t == 5, False, info


def trains_and_plays(method, *arguments):
    env = Strict(*arguments)
    env.checks = False  # the checker plays at random
    check_env(env, skip_render_check=True)
    learner = trained(method, env=lambda: Strict(*arguments), steps=40)
    weights = learner.state_dict()["weights"].values()
    assert all(tensor.isfinite().all() for module in weights for tensor in module.values())
    env, policy = Strict(*arguments), learner.policy()
    obs, info = env.reset(seed=0)
    for _ in range(4):
        obs, *_, info = env.step(policy(obs, info.get("action_mask")))


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the checker's advice on bounds
each_family = pytest.mark.parametrize("method", [rlnb.PPO, rlnb.Dreamer])


@each_family
@given(nested(floats | integers | choices | images), nested(floats | integers | choices))
@example(spaces.Dict(x=spaces.Discrete(2), note=spaces.Text(5)), spaces.Discrete(2))
def test_nested_spaces_of_every_kind_train(method, sees, does):
    trains_and_plays(method, sees, does)


@settings(max_examples=25)
@given(nested(floats | integers | choices | images), nested(floats | integers | choices))
@example(spaces.Box(0, 1, (3, 4, 2)), spaces.MultiDiscrete([2, 3]))
def test_dqn_or_sac_takes_every_task(sees, does):
    is_discrete = rlnb.Spec.from_spaces(sees, does).discrete
    trains_and_plays(rlnb.DQN if is_discrete else rlnb.SAC, sees, does)


@pytest.mark.parametrize("method", [rlnb.PPO, rlnb.Dreamer, rlnb.DQN])
@settings(max_examples=25)
@given(nested(choices))
def test_a_mask_in_any_of_gymnasiums_forms_is_obeyed(method, does):
    trains_and_plays(method, spaces.Box(0, 1, (2,)), does, True)


def box(high, shape, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


@pytest.mark.parametrize(
    "space, changes, says",
    [
        (box(255, (96, 96, 3)), {}, "image 96×96×3, seen as 64×64×3"),
        (box(255, (4, 96, 96, 3)), {}, "image 4×96×96×3, seen as 64×64×12"),
        (box(255, (4, 84, 84)), {"image_side": 84}, "image 4×84×84, seen as 84×84×4"),
        (box(1, (3, 48, 48), np.float32), {}, "image 3×48×48, seen as 64×64×3 in 256 levels"),
        (box(1000, (50, 40), np.float32), {}, "entities 50×40"),
        (box(255, (19, 19, 3)), {}, "board 19×19×3"),
        (box(255, (28, 28)), {}, "image 28×28, seen as 64×64×1"),
        (box(1, (19, 19, 17), np.float32), {}, "board 19×19×17"),
        (box(10, (40, 40, 3)), {}, "board 40×40×3"),
        (box(255, (40, 40)), {"read_as": {"observation": "numbers"}}, "1,600 numbers"),
        (box(9, (8, 8)), {"read_as": {"observation": "board"}}, "board 8×8"),
    ],
)
def test_what_an_array_is_taken_for(space, changes, says):
    spec = rlnb.Spec.from_spaces(space, spaces.Discrete(2), Reading(**changes))
    assert words.entries(spec) == {"observation": says}


@given(st.sampled_from(BOUNDS[2:]), st.floats(0.5, 1000))
def test_an_action_with_no_bound_reaches_action_range_and_no_further(bounds, reach):
    space = spaces.Box(*bounds, (1,), np.float64)
    spec = rlnb.Spec.from_spaces(spaces.Discrete(2), space, Reading(action_range=reach))
    played = np.ravel([spec.act(np.array([[x]])) for x in np.linspace(-1, 1, 9)])
    sides = sum(abs(bound) > 1e9 for bound in bounds)
    assert (np.diff(played) > 0).all() and np.ptp(played) == pytest.approx(sides * reach)


def test_a_space_with_no_fixed_shape_is_refused_with_a_fix_that_works():
    sees = spaces.Dict(x=spaces.Discrete(2), list=spaces.Sequence(spaces.Discrete(2)))

    def task():
        return Strict(sees, spaces.Discrete(2))

    with pytest.raises(rlnb.BadInput, match=r"no fixed shape.*read_as = \{list: left out\}"):
        trained(rlnb.PPO, env=task)
    assert trained(rlnb.PPO, env=task, read_as="{list: left out}").spec.left_out == ["list"]
