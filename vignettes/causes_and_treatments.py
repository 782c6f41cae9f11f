# %% [markdown]
# # Who progresses, and who gains from treatment?
#
# Two clinical questions on which an ordinary survival tree misleads. In monoclonal gammopathy,
# **a serum spike over 1.5 marks those who progress**, but ignoring deaths doubles the apparent
# risk. In a breast cancer trial, **hormone therapy helps, and no subgroup is shown to gain more
# than another**, although one seems to.
#
# ## Competing risks
#
# The Mayo Clinic followed 1,384 patients with a monoclonal gammopathy. Of these, 115 progressed to
# a plasma cell malignancy, and 860 died first. Death is not censoring: the dead cannot progress
# later. We name it as a competing event, and the tree then splits by Gray's test on the cumulative
# incidence, which is the chance of actually progressing.

# %%
from pathlib import Path

import numpy as np

import stattrees as st

folder = "data" if Path("data").is_dir() else "../data"  # a notebook starts in vignettes/
patients = st.read(f"{folder}/mgus2.csv").drop(columns="id").rename(columns={"mspike": "spike"})
patients["years"] = patients.pop("time") / 12
outcome = {"time": "years", "event": "cause", "event_value": "progression"}
study = st.analyze(patients, **outcome, censored="censored", competing="death")
study.plot("curves")

# %% [markdown]
# The tree makes one split, on the size of the spike. Age, sex, year of diagnosis, haemoglobin and
# creatinine add nothing significant. Few patients remain after 25 years, so the last steps of the
# curves mean little.
#
# What if we had counted deaths as censored, and read the risk off a Kaplan-Meier curve? Here is the
# risk of progression within 20 years, both ways.

# %%
as_censored = {"censored": ["censored", "death"], "max_depth": 1}
split = st.Split("spike", at=1.5, missing="below")
naive = st.analyze(patients, **outcome, **as_censored, force={(): split}).leaves(times=[20])
risks = study.leaves(times=[20]).filter(regex="^(rule|n|events|competing|incidence_20.*)$")
risks.assign(**{"one minus Kaplan-Meier": (1 - naive["survival_20"]).map("{:.1%}".format)})

# %% [markdown]
# Within 20 years, 18% of those with a large spike progress, and 7% of the rest. Kaplan-Meier gives
# twice as much in both groups, because it describes a world in which nobody dies of anything else.
#
# ## Treatment subgroups
#
# In the GBSG2 trial, 246 of 686 women with breast cancer had hormone therapy. Divide them by their
# progesterone receptor (`progrec`), and the therapy seems to work in one group only.

# %%
trial = st.read(f"{folder}/gbsg2.csv")
question = {"time": "time", "event": "cens", "treatment": "horTh"}
by_hand = st.analyze(trial, **question, force={(): st.Split("progrec", at=20)}, max_depth=1)
by_hand.plot("effects")

# %% [markdown]
# One interval excludes 1 and the other does not. But we could have tried seven predictors, most of
# them at many cuts, and some division will often look like this by chance. A treatment tree tests
# the difference between the effects, and allows for the whole search.

# %%
print(st.analyze(trial, **question))

# %% [markdown]
# It makes no split. The receptor is its best candidate, at an adjusted p of 0.30, so the estimate
# to report is the overall hazard ratio of 0.69. That does not show that all women gain alike: a
# trial of this size can detect only large differences.
#
# ## What a real subgroup looks like
#
# To see the tree find one, we plant it. We assign a made-up drug at random, and let it prevent
# three in four events after the menopause and none before. The true hazard ratios are 0.25 and 1.

# %%
random = np.random.default_rng(0)
trial["arm"] = random.choice(["control", "drug"], len(trial))
responds = (trial["arm"] == "drug") & (trial["menostat"] == "Post")
trial.loc[responds & (random.random(len(trial)) < 0.75), "cens"] = 0
planted = st.analyze(trial, time="time", event="cens", treatment="arm")
planted.plot()

# %% [markdown]
# The tree finds the menopause and nothing else, and both intervals cover the truth. Still, leaves
# chosen for their effects tend to overstate them. For figures to publish, `honest()` grows the tree
# again on half the women, and estimates the effects in the other half. The price is wider
# intervals.

# %%
held_out = planted.honest().leaves().filter(regex="^(rule|n|effect.*)$")
held_out.rename(columns=lambda name: name.replace("effect", "hazard_ratio"))
