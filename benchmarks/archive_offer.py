"""How long an offer takes when the archive has 1,000 elites: `archive_offer.py [URL]`."""

import sys
import tempfile
import time

import numpy as np

from rlnb.methods.onpolicy.qd.archive import Archive, Candidate
from rlnb.methods.onpolicy.qd.database import Database, parse_url

random = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    database = Database(parse_url(sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/archive"))
    terms = {"events": list("abcdefghijk"), "per": "episode", "niches": 5}
    archive, seconds = Archive(database, f"benchmark at {time.time()}", terms), []
    for step in range(1100):  # in eleven dimensions, each finds a niche of its own
        candidate = Candidate("agent", step, random.random(), 100, random.random(11).tolist())
        weights, began = random.bytes(400_000), time.perf_counter()  # as large as the default's
        archive.offer(candidate, weights)
        seconds.append(time.perf_counter() - began)
    median, slowest = 1000 * np.quantile(seconds[1000:], [0.5, 1])
    print(f"{len(archive.elites()):,} elites: median {median:.0f} ms, slowest {slowest:.0f} ms")
    database.close()
