# %% [markdown]
# # Tests or impurity?
#
# CART takes the split that most lowers impurity, grows a large tree, and prunes it afterwards.
# CHAID takes the most significant split, and stops when there is none. Does it matter?
# **For which predictor is chosen, yes. For accuracy on a small clinical table, hardly**, as long as
# CART is pruned.
#
# We predict which women in the GBSG2 breast cancer trial had a recurrence or died within two years,
# leaving out those whose follow-up ended sooner without an event.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

import stattrees as st
from stattrees.output.figures import charts

folder = "data" if Path("data").is_dir() else "../data"  # a notebook starts in vignettes/
trial = st.read(f"{folder}/gbsg2.csv").query("cens == 1 or time > 730")
women = trial.drop(columns=["time", "cens"]).assign(
    relapse=np.where(trial["time"] <= 730, "yes", "no")
)
print(f"{len(women)} women, of whom {(women['relapse'] == 'yes').mean():.0%} relapsed")

# %% [markdown]
# ## Bias
#
# We offer each method three predictors of pure noise, 100 times over, and count which it ranks
# first. A fair method has no favourite.

# %%
random = np.random.default_rng(0)
stumps = {
    "CHAID": st.CHAIDClassifier(max_depth=1),
    "CART": st.CARTClassifier(max_depth=1, ccp_alpha=0),
}
firsts = []
for _ in range(100):
    noise = pd.DataFrame(
        {f"{k} categories": pd.Categorical(random.integers(k, size=len(women))) for k in (2, 5, 20)}
    )
    fits = {name: stump.fit(noise, women["relapse"]) for name, stump in stumps.items()}
    firsts.append({name: fit.candidates(0)["predictor"][0] for name, fit in fits.items()})
counts = pd.DataFrame(firsts).apply(pd.Series.value_counts).reindex(noise.columns)
counts.fillna(0).astype(int).rename_axis("ranked first")

# %% [markdown]
# Twenty categories can be divided in so many ways that some division always looks good. Impurity
# takes that at face value, and CART picks that predictor 98 times in 100. CHAID's p-values allow
# for the search. They are somewhat too strict with many categories, so it leans the other way, but
# far less.
#
# ## Size, stability and accuracy
#
# Now the real predictors. Every model is fitted to the same nine tenths of the women and scored on
# the rest, ten times. Three of them combine 100 trees: bagging averages trees grown on resamples, a
# forest also limits each split to a few predictors drawn at random, and boosting fits each small
# tree to the errors of those before it.

# %%
trees = {"n_estimators": 100, "random_state": 0}
rivals = {
    "CART, pruned": st.CARTClassifier(),
    "CART, not pruned": st.CARTClassifier(ccp_alpha=0),
    "bagging": st.ForestClassifier(max_features=None, **trees),
    "forest": st.ForestClassifier(**trees),
    "boosting": st.BoostedClassifier(**trees),
}
scores = st.analyze(women, target="relapse").compare(rivals)
single = scores.dropna(subset="leaves")[["model", "leaves", "stability"]]
single.assign(leaves=single["leaves"].map("{:.1f}".format))

# %% [markdown]
# `leaves` is the mean over the ten fits. `stability` is 1 if the ten trees all group the women
# alike, and 0 if they agree only by chance. CHAID and pruned CART both give a small tree that
# mostly recurs. Without pruning, CART has over a hundred leaves, which change from fit to fit.

# %%
charts.comparison(scores)

# %% [markdown]
# Accuracy is the share of women classified correctly. It is a blunt measure here, since always
# saying "no relapse" scores 0.74. The Brier score is the squared error of the predicted risks. On
# both, unpruned CART is far behind. Every other model's interval covers zero: the forest comes out
# best, but 623 women cannot show that it beats a tree of four or five leaves.
#
# ## The shape of a prediction
#
# To see what each model does, we fit it to the two strongest predictors alone: the number of
# positive nodes and the progesterone receptor, both on logarithmic scales. Darker means a higher
# risk of relapse, and black marks are the women who relapsed.

# %%
plane = pd.DataFrame(
    {
        "log2 of positive nodes": np.log2(women["pnodes"]),
        "log10 of (progesterone receptor + 1)": np.log10(women["progrec"] + 1),
        "relapse": women["relapse"],
    }
)


def boundary(model):
    study = st.analyze(plane, target="relapse", model=model)
    return study.plot("boundary", predictors=study.predictors)


boundary(st.CHAIDClassifier())

# %% [markdown]
# CHAID draws a few boxes, each backed by a test. Without pruning, CART draws many, some of them
# around a handful of women.

# %%
boundary(rivals["CART, not pruned"])

# %% [markdown]
# Bagging averages many trees, so that the risk changes by degrees.

# %%
boundary(rivals["bagging"])

# %% [markdown]
# A forest that draws one of the two predictors for each split is much like bagging.

# %%
boundary(st.ForestClassifier(max_features=1, **trees))

# %% [markdown]
# Boosting follows the data more closely, down to stripes on the right, where there are few women.
# All five agree on the main point: the risk is high with many nodes and a low receptor.

# %%
boundary(rivals["boosting"])
