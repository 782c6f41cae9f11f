# %% [markdown]
# # Which breast cancer patients are at risk of recurrence?
#
# The GBSG2 trial followed 686 women with node-positive breast cancer. We want prognostic groups
# that a clinician can use, and that would hold in other patients.

# %%
import stattrees as st

outcome = {"time": "time", "event": "cens"}
study = st.analyze("data/gbsg2.csv", **outcome)
study.plot()

# %% [markdown]
# Positive nodes and the progesterone receptor define the leaves. Several leaves have much the same
# curve, so we merge them into three groups, and read off survival at two years.

# %%
groups = study.risk_groups(3, times=[730]).table
groups[["group", "leaves", "n", "events", "survival_730", "survival_730_low", "survival_730_high"]]

# %% [markdown]
# ## Would it hold?
#
# Those figures come from the data that chose the groups. Cross-validation grows the whole tree
# again in each fold, and scores it on patients that it has not seen.

# %%
print(study.validate())

# %% [markdown]
# The apparent figures are better than the held-out ones, as they nearly always are. Subsamples
# show which parts of the tree are solid: the two predictors recur more often than any one cut.

# %%
study.plot("stability")

# %% [markdown]
# ## What does the tree leave behind?
#
# A forest cannot be read, but it shows how much more the same predictors could tell.

# %%
forest = st.analyze("data/gbsg2.csv", **outcome, model="forest")
forest.out_of_bag()

# %%
forest.plot("importance")

# %% [markdown]
# The forest's out-of-bag concordance is higher than the tree's cross-validated one, and it leans
# on the same two predictors. The gap is the price of a rule that fits on a page.
