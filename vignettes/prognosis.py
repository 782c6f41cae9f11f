# %% [markdown]
# # Which breast cancer patients are at risk of recurrence?
#
# The GBSG2 trial followed 686 women with node-positive breast cancer until recurrence or death.
# **The number of positive nodes and the progesterone receptor sort them into three groups**, of
# whom 76%, 53% and 22% were alive and free of recurrence at five years. The two predictors are
# solid. The receptor's cuts are not, and the gaps would be smaller in new patients.
#
# ## The tree
#
# Each split is the most significant by log-rank tests, after allowing for the eight predictors and
# all the cuts that were tried.

# %%
from pathlib import Path

import stattrees as st

folder = "data" if Path("data").is_dir() else "../data"  # a notebook starts in vignettes/
names = {"pnodes": "nodes", "progrec": "PgR", "estrec": "ER", "horTh": "hormone therapy"}
names |= {"tsize": "size", "tgrade": "grade", "menostat": "menopause"}
patients = st.read(f"{folder}/gbsg2.csv").rename(columns=names)
patients["years"] = patients.pop("time") / 365.25
outcome = {"time": "years", "event": "cens"}
study = st.analyze(patients, **outcome)
study.plot(outcome_label="Years since surgery")

# %% [markdown]
# More positive nodes are worse. At every level of nodes, so is a low progesterone receptor (PgR, in
# fmol). No other predictor adds a significant split.
#
# ## Risk groups
#
# Six leaves are more than a clinic needs, and some have much the same curve. We merge the most
# alike until three groups remain.

# %%
groups = study.risk_groups(3, times=[5])
limits = [name + end for name in ("survival_5", "hazard_ratio") for end in ("", "_low", "_high")]
groups.table[["group", "rule", "n", "events", *limits]]

# %%
grouped = patients.assign(group=groups.assign(patients).astype("category"))
st.analyze(grouped, **outcome, predictors="group").plot("curves")

# %% [markdown]
# The curves part within the first year and stay apart. The rate of events in group 3 is about six
# times that in group 1.
#
# ## Would it hold in other patients?
#
# Those figures come from the women who chose the groups, and so flatter them. Cross-validation
# grows the whole tree again on nine tenths of the women and scores it on the rest, many times over.

# %%
print(study.validate())

# %% [markdown]
# Concordance is the chance that, of two women, the one whose event comes first was given the higher
# risk; 0.5 is a coin toss. It falls from 0.681 to 0.655 in unseen women. The calibration shows
# the same shrinkage: the fifth with the worst outlook were given a 50% chance of being free of
# events at 1.8 years, and 57% were.
#
# Would another sample give the same tree? We grow it again on 500 subsamples.

# %%
study.plot("stability", n_resamples=500, top=8)

# %% [markdown]
# Nearly every tree uses the nodes, and about nine in ten use PgR. The cuts at 3 and 10 nodes recur
# in most, but neither cut of PgR recurs in half. So "low PgR is worse" is a finding, and "22 fmol
# is the threshold" is not.
#
# ## What does the tree leave behind?
#
# A random survival forest averages 500 trees. It cannot be read as a rule, but it shows how much
# more the same predictors could tell. We score both models on the same folds.

# %%
study.compare({"forest": "forest"}).filter(regex="^model|^concordance")

# %%
forest = st.analyze(patients, **outcome, model="forest")
forest.plot("importance")

# %%
forest.plot("dependence", predictors=["nodes", "PgR"], times=[5])

# %% [markdown]
# The forest ranks the women better, with a concordance of 0.70 against the tree's 0.66 on these
# folds. It leans on the same two predictors, and its curves show what the tree's steps leave out:
# the outlook keeps worsening with more nodes, and improves steeply over the lowest values of PgR.
# That gap is the price of a rule that fits on a card.
