# %% [markdown]
# # Dijets: a search that sculpts no bump, and an unfolded spectrum
#
# The events are the project's example data. Your own can come straight from uproot, as `tree.arrays()`. Each `# %%`
# starts a cell in VS Code and Jupytext. It needs pandas.

# %%
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import unsee

DATA = Path(__file__).parents[1] / "data"
events = pd.read_parquet(DATA / "dijets.parquet")
jets = ["j1_*", "j2_*"]

# %% [markdown]
# A density of the jets finds the top pairs, but it finds heavy QCD jets strange as well. `calibrate` makes its score
# flat in two masses at once, and compares what cuts do to their spectra with what chance does.

# %%
training, search = events[:5000], events[5000:]
density = unsee.Density(features=jets).fit(training)
scored = search.assign(score=density.scores(search).score)
flat, summary = unsee.calibrate(scored, "score", known=["j1_mass", "mjj"])
auc = roc_auc_score(search.is_ttbar, -flat.p_value)
print(summary, f"The AUC of the flat p-value is {auc:.2f}.", sep="\n")

# %% [markdown]
# For a bump hunt, leave the signal window out of a fit, and move the sidebands into it. That is a template of the
# window's background.

# %%
eraser = unsee.Eraser("j1_mass", features=jets, leave_out={"j1_mass": (150, 200)}).fit(events)
template = eraser.template(events, "j1_mass").dropna(subset="j1_mass")
window = events[events.j1_mass.between(150, 200)]
print(
    f"The mean tau32 is {window.j1_tau32.mean():.3f} in the window, and {template.j1_tau32.mean():.3f} in its template."
)

# %% [markdown]
# An unfolder learns from simulated pairs which partons lie behind which jets, and tests its own closure.

# %%
pairs = pd.read_parquet(DATA / "partons.parquet")
simulation, data = pairs[:7000], pairs[7000:].drop(columns=["parton_pt", "parton_yboost", "parton_dy"])
unfolder = unsee.Unfolder("parton_*", features=jets).fit(simulation)
print(unfolder.summary_)

bins = unfolder.histograms(data, bins={"parton_pt": [450, 500, 600, 800]})
print(bins[bins.target == "parton_pt"][["low", "high", "unfolded", "error", "bayes", "bayes_error"]])
