# %% [markdown]
# # Who progresses, and who gains from treatment?
#
# ## Competing risks
#
# Patients with a monoclonal gammopathy may progress to cancer, but most are old and die of
# something else first. Gray's test splits on the chance of actually progressing.

# %%
import numpy as np

import stattrees as st

outcome = {"time": "time", "event": "cause", "event_value": "progression"}
study = st.analyze("data/mgus2.csv", **outcome, censored="censored", competing="death")
study.plot()

# %% [markdown]
# Counting deaths as censored asks what would happen if nobody could die, and doubles the risk at
# twenty years.

# %%
naive = st.analyze("data/mgus2.csv", **outcome, censored=["censored", "death"], max_depth=0)
right = study.collapse(0).leaves(times=[240])["incidence_240"][0]
wrong = 1 - naive.leaves(times=[240])["survival_240"][0]
print(f"Cumulative incidence {right:.0%}, one minus Kaplan-Meier {wrong:.0%}")

# %% [markdown]
# ## Treatment subgroups
#
# In the GBSG2 trial, a prognostic tree can split on hormone therapy in one branch and not in
# another, which invites a subgroup claim. A treatment tree tests the interaction itself.

# %%
trial = st.read("data/gbsg2.csv")
print(st.analyze(trial, time="time", event="cens", treatment="horTh"))

# %% [markdown]
# The therapy helps, and there is no evidence that it helps some more than others. To see what a
# real subgroup looks like, we plant one: a made-up treatment that triples the time to recurrence
# after the menopause only. Leaves chosen for their effects overstate them, so we also estimate
# the effects in a half of the patients that the tree did not see.

# %%
trial["new"] = np.random.default_rng(0).choice(["control", "drug"], len(trial))
trial["time"] *= np.where((trial["new"] == "drug") & (trial["menostat"] == "Post"), 3, 1)
planted = st.analyze(trial, time="time", event="cens", treatment="new")
planted.plot()

# %%
planted.honest().leaves()[["rule", "n", "effect", "effect_low", "effect_high"]]
