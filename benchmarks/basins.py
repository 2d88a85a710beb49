"""The one-round stag hunt with exact gradients: the share of starts that reaches the stag."""

import numpy as np

from rlnb.analysis.tables import as_markdown
from rlnb.methods.onpolicy.rpg.basins import chance_of_stag, reaches_stag

STARTS = 100_000
random = np.random.default_rng(0)
rows = [["Stag alone pays", "Measured", "Formula", "Standard errors apart"]]
for alone in (-5, -20, -50, -100):
    payoffs = (4, alone, 3, 1)
    found, chance = (
        reaches_stag(random.random((STARTS, 2)), payoffs).mean(),
        chance_of_stag(payoffs),
    )
    apart = abs(found - chance) / (chance * (1 - chance) / STARTS) ** 0.5
    rows.append([str(alone), f"{found:.5f}", f"{chance:.5f}", f"{apart:.1f}"])
print(as_markdown(rows))
