import random
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import postgres
import psutil
import pytest
import safetensors.numpy
import sqlalchemy
from helpers import alive, flags, start, tiny, train, wait_for
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.methods.evaluate import evaluate
from rlnb.methods.onpolicy.qd.archive import Archive, Candidate
from rlnb.methods.onpolicy.qd.database import Database, parse_url
from rlnb.runs.folder import RunFolder
from rlnb.training.elites import archive_of
from rlnb.views.onpolicy.elites import spread

TERMS = {"events": ["a", "b"], "per": "episode", "niches": 5}
LAMP = {"env": "gym:toys:Lamp-v0", "eval_every": 999}
FILE = "sqlite:///archive.sqlite"


@pytest.fixture
def server(monkeypatch):
    if not postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    monkeypatch.setenv("PGPASSWORD", postgres.PASSWORD)
    server = postgres.Server()
    try:
        server.start()
        yield server
    finally:
        server.remove()


def opened(url=FILE, name="test", patience=0, **terms):
    return Archive(Database(parse_url(url), patience), name, TERMS | terms)


def offer(archive, fitness, *counts, length=1):
    return archive.offer(Candidate("agent", 0, fitness, length, list(counts)), b"weights")


def replayed(history):
    """The ids that a plain serial archive would hold, by code that shares nothing with ours."""
    living = []
    for new in history:
        widths = [max(old.counts[i] for old in [new, *living]) / 10 for i in (0, 1)]
        near = [
            o for o in living if all(abs(o.counts[i] - new.counts[i]) <= widths[i] for i in (0, 1))
        ]
        wins = all(new.fitness > old.fitness for old in near)
        assert wins == (new.status != "refused")
        if wins:
            assert all(old.evicted_by == new.id for old in near)
            living = [old for old in living if old not in near] + [new]
    return [elite.id for elite in living]


def test_a_candidate_must_beat_all_its_neighbours_and_replaces_them():
    archive = opened()
    assert offer(archive, 0, 100, 0) and offer(archive, 1, 40, 0) and offer(archive, 3, 58, 0)
    assert not offer(archive, 2, 49, 0) and not offer(archive, 3, 49, 0)
    assert offer(archive, -9, 49, 1) and offer(archive, 4, 49, 0)
    assert [elite.fitness for elite in archive.elites()] == [0, -9, 4]
    assert offer(archive, 1, 40, 0) and not offer(archive, 2, 49, 0)  # these were made before
    assert len(archive.history()) == 7 and archive.policy(7) == b"weights"
    with pytest.raises(rlnb.BadInput, match="no longer"):
        archive.policy(2)


def test_per_step_a_longer_life_is_no_new_behaviour():
    for per, accepted in (("episode", True), ("step", False)):
        archive = opened(name=per, per=per)
        assert offer(archive, 1, 10, 4) and offer(archive, 0, 20, 8, length=2) == accepted


@given(st.lists(st.tuples(*[st.integers(0, 12)] * 3), min_size=1, max_size=15))
def test_the_archive_equals_a_serial_replay(candidates):
    archive = opened(name=str(candidates))
    for candidate in candidates:
        offer(archive, *candidate)
    assert replayed(archive.history()) == [elite.id for elite in archive.elites()]
    assert max(e.fitness for e in archive.elites()) == max(c[0] for c in candidates)
    archive.database.close()


def test_an_offer_reads_no_weights():
    archive, said = opened(), []
    offer(archive, 0, 1, 1)
    sqlalchemy.event.listen(
        archive.database.engine, "before_cursor_execute", lambda *a: said.append(a[2])
    )
    assert offer(archive, 1, 1, 1)
    assert [s.split()[0] for s in said if "rlnb_weights" in s] == ["DELETE", "INSERT"]


def test_experiments_stay_apart_and_keep_their_terms_and_names_stay_text():
    one, other = opened(name="'; DROP TABLE rlnb_offers; --"), opened()
    assert offer(one, 5, 1, 1) and offer(other, 0, 1, 1) and len(one.history()) == 1
    with pytest.raises(rlnb.BadInput, match="no longer"):
        other.policy(one.elites()[0].id)
    with pytest.raises(rlnb.BadInput, match="niches is 5 there and 4 here"):
        opened(niches=4)
    with closing(sqlite3.connect("archive.sqlite")) as raw, raw:
        raw.execute("UPDATE rlnb_schema SET version = 2")
    with pytest.raises(rlnb.BadInput, match="version 2.*Upgrade"):
        opened()


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"archive": "postgresql://me:hunter2@127.0.0.1:1/db"}, "PGPASSWORD"),
        ({"archive": "postgresql://me@127.0.0.1:1/db?password=hunter2"}, "PGPASSWORD"),
        ({"archive": "host=127.0.0.1 password=hunter2"}, "must be like"),
        ({"archive": "sqlite:///no/such/folder/a.sqlite"}, "Cannot open the archive"),
        ({"agents": 1}, "no others"),
        ({"agent": 1, "out": "run"}, "own members"),
        ({"niche_events": ["bel"]}, "choice is 'bell'"),
        ({"env": "game:sokoban"}, "reports no events"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(changes, says, tmp_path):
    with pytest.raises(rlnb.BadInput, match=says) as error:
        train(rlnb.QD, **LAMP | changes)
    assert "hunter2" not in str(error.value) and not list(tmp_path.iterdir())


def agent(index, **changes):
    return rlnb.QD(tiny(rlnb.QD, **LAMP | {"archive": FILE, "agent": index} | changes))


@pytest.mark.parametrize(
    "changes, wanted",
    [
        ({}, [1 / 3, 100, 1 / 2]),
        ({"rarity_from": "all"}, [1 / 5, 3, 3 / 4]),
        ({"niche_per": "step"}, [1 / 3, 100, 1 / 3]),
    ],
)
def test_an_agent_is_paid_for_what_the_others_rarely_do(changes, wanted):
    learner = agent(0, **changes)
    for name, length, counts in (
        (learner.name, 4, [9, 1, 0]),
        ("x", 2, [2, 0, 4]),
        ("y", 4, [4, 0, 0]),
    ):
        assert learner.archive().offer(Candidate(name, 0, 0, length, counts), b"weights")
    learner.iterate()
    assert learner.env.worth() == pytest.approx(wanted)


def test_the_settings_of_niches_and_offers_reach_the_archive():
    changes = {"niche_events": ["bell"], "niches": 2, "offer_every": 28, "offer_episodes": 3}
    learner = agent(0, rarity_from="all", experiment="mine", patience=7, **changes)
    while learner.env_steps < 84:
        learner.iterate()
    archive = learner.archive()
    assert (archive.name, archive.terms["niches"], archive.database.patience) == ("mine", 2, 7)
    assert [row.step for row in archive.history()] == [14, 42, 70, 84]
    thirds = [row.counts[0] * 3 for row in archive.history()]
    assert thirds == pytest.approx(np.round(thirds)) and learner.env.worth()[:2].tolist() == [0, 0]


def test_a_record_that_would_win_gives_way_to_one_from_new_episodes():
    learner = agent(0, offer_every=1, offer_episodes=1, rescore_episodes=40, sampled=True)
    metrics = learner.iterate()
    (kept,) = learner.archive().elites()
    assert metrics["offer/first_fitness"] == learner.candidate().fitness
    assert kept.fitness == learner.rescore().fitness != metrics["offer/first_fitness"]


def test_a_record_that_would_lose_is_not_scored_again():
    learner = agent(0, offer_every=1, rescore_episodes=40, niche_events=["bell"], niches=1)
    learner.candidate = lambda: Candidate(learner.name, 1, 0, 4, [1])
    learner.archive().offer(Candidate("x", 0, 9, 4, [1]), b"weights")
    metrics = learner.iterate()
    assert not metrics["offer/accepted"] and "offer/first_fitness" not in metrics


def test_a_lone_agents_run_grows_and_moves_and_its_elites_play_as_recorded():
    options = LAMP | {"agents": 1, "reward": "game", "sampled": True, "offer_episodes": 60}
    options |= {
        "offer_every": 100,
        "envs": 8,
        "rollout": 2,
        "discount": 0,
        "lr": 3e-3,
        "out": "run",
    }
    train(rlnb.QD, steps=400, **options)
    assert train(rlnb.QD, steps=480, **options).summary["env_steps"] == 480
    run = rlnb.load(Path("run").rename("moved"))
    elites, settings = rlnb.elites(run), run.method().settings
    assert len(elites) > 1 and elites == rlnb.elites(run.members["agent-0"])
    assert run.evaluate(60, 0) == evaluate(elites[0].policy, settings, 60, 0)
    for elite in elites:
        again = evaluate(elite.policy, settings, 60, 0)
        assert all(abs(again[f"events/{k}"] - v) < 0.7 for k, v in elite.events.items())


def test_spread_is_the_mean_distance_to_the_nearest():
    assert spread(np.array([[0.0, 0], [3, 4], [3, 5]])) == pytest.approx(7 / 3)


OFFERER = """
import os, sys, time, numpy as np, safetensors.numpy
from rlnb import BadInput
from rlnb.methods.onpolicy.qd.archive import Archive, Candidate
from rlnb.methods.onpolicy.qd.database import Database, parse_url
url, name = sys.argv[1:]
terms = {"events": ["a", "b"], "per": "episode", "niches": 5}
for _ in range(120):
    try:
        archive = Archive(Database(parse_url(url), 120), "test", terms)
        break
    except BadInput:  # a first contact has no patience, and may fall into the outage
        if not os.path.exists("crashed"):
            raise
        time.sleep(0.5)
draws = np.random.default_rng(int(name)).random((250, 3)).tolist()
for step, (fitness, *counts) in enumerate(draws):
    weights = safetensors.numpy.save({"w": np.full(5000, fitness + step / 100)})
    if archive.offer(Candidate(name, step, fitness + step / 100, 1, counts), weights):
        os.write(1, f"{name} {step}{os.linesep}".encode())  # in one piece: the log is shared
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_eight_processes_offer_at_once_while_some_are_killed(kind, request):
    server = request.getfixturevalue("server") if kind == "postgresql" else None
    url, dice = server.url if server else FILE, random.Random(0)
    with open("accepted", "a") as log:

        def launch(name):
            return subprocess.Popen([sys.executable, "-c", OFFERER, url, str(name)], stdout=log)

        processes, kills = list(map(launch, range(8))), 0
        wait_for(lambda: Path("accepted").stat().st_size)  # they have raced to make the tables
        archive = opened(url, patience=120)
        for reached in range(200, 1400, 200):
            wait_for(lambda reached=reached: len(archive.history()) > reached)
            if server and reached == 600:
                Path("crashed").touch()
                server.crash()
                time.sleep(1)
                server.start()
            victim = dice.choice([i for i, p in enumerate(processes) if p.poll() is None])
            processes[victim].kill()
            kills += processes[victim].wait() == -9
            processes[victim] = launch(victim)  # which offers all again, from its first
        assert [process.wait(300) for process in processes] == [0] * 8 and kills >= 4
    history, elites = archive.history(), archive.elites()
    assert len(history) == len({(row.agent, row.step) for row in history}) == 2000
    assert replayed(history) == [elite.id for elite in elites] and len(elites) > 20
    accepted = {f"{row.agent} {row.step}" for row in history if row.status != "refused"}
    assert set(Path("accepted").read_text().splitlines()) == accepted
    for elite in elites:
        assert (safetensors.numpy.load(archive.policy(elite.id))["w"] == elite.fitness).all()
    count = sqlalchemy.text("SELECT count(*) FROM rlnb_weights")
    assert archive.database.transaction(lambda c: c.scalar(count)) == len(elites)


@pytest.mark.slow
def test_a_lost_server_is_waited_for_but_not_for_ever(server, monkeypatch):
    patient, hasty = opened(server.url, patience=60), opened(server.url, patience=0.3)
    server.crash()
    with pytest.raises(rlnb.RunFailed, match="does not answer"):
        offer(hasty, 0, 1, 1)
    with pytest.raises(rlnb.BadInput, match="Cannot open the archive"):
        train(rlnb.QD, archive=server.url, out="run", **LAMP)
    (later := threading.Timer(1, server.start)).start()
    assert offer(patient, 0, 1, 1) and len(hasty.elites()) == 1 and not Path("run").exists()
    later.join()
    monkeypatch.setenv("PGPASSWORD", "wrong")
    with pytest.raises(rlnb.BadInput, match="password authentication failed"):
        opened(server.url)


@pytest.mark.slow
def test_two_runs_join_one_experiment_and_each_folder_then_stands_alone(server):
    train(rlnb.QD, archive=server.url, agents=1, **LAMP)
    run = train(rlnb.QD, archive=server.url, seed=1, out="run", **LAMP)
    server.crash()
    with archive_of(run) as archive:
        assert len({row.agent for row in archive.history()}) == 3
    assert all(elite.policy() for elite in rlnb.elites(run))
    secret = postgres.PASSWORD.encode()
    assert not any(secret in f.read_bytes() for f in run.path.rglob("*") if f.is_file())


@pytest.mark.slow
def test_a_crashed_agent_is_reported_and_the_run_goes_on_from_a_whole_archive():
    options = {"env": "doom:basic", "steps": 2400, "offer_every": 200, "eval_every": 9999}
    process = start("run", "doom_qd", *flags(preset="smoke", **options), "--out", "run")
    wait_for(lambda: RunFolder("run/members/agent-1").last_logged_step() > 100)
    children = alive(psutil.Process(process.pid).children(recursive=True))
    next(child for child in children if "rlnb.training.member_process" in child.cmdline()).kill()
    _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and "its process ended with code -9" in err
    wait_for(lambda: not alive(children), 30)
    assert rlnb.elites(rlnb.load("run"))
    settings = rlnb.QD.Settings.resolve(preset="smoke", out="run", **options)
    run = rlnb.train(rlnb.QD, settings)
    assert run.summary["status"] == "finished" and all(e.policy() for e in rlnb.elites(run))
