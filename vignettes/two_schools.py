# %% [markdown]
# # Tests or impurity?
#
# CART takes the split that lowers impurity most, and prunes afterwards. CHAID takes the most
# significant split, and stops when there is none. Does it matter?
#
# ## Bias
#
# We add two columns of noise to the Titanic's passengers, and ask how each tree ranks the
# predictors among the women.

# %%
import numpy as np
import pandas as pd

import stattrees as st

data = st.read("data/titanic.csv").drop(columns="name")
random = np.random.default_rng(0)
noisy = data[data["sex"] == "female"].assign(
    noise_2=lambda rows: random.choice(["a", "b"], len(rows)),
    noise_40=lambda rows: random.integers(40, size=len(rows)).astype(str),
)
fits = {name: st.analyze(noisy, target="survived", model=name) for name in ("tree", "cart")}
pd.DataFrame({name: fit.candidates()["predictor"] for name, fit in fits.items()})

# %% [markdown]
# Forty levels can be divided in so many ways that some division looks good. Impurity takes that at
# face value, and a test allows for it.
#
# ## Size, stability and accuracy
#
# All models meet the same folds. Bagging is a forest that tries every predictor in every node.

# %%
study = st.analyze(data, target="survived")
forest = {"n_estimators": 100, "min_samples_leaf": 5, "random_state": 0}
rivals = {
    "CART": st.CARTClassifier(),
    "bagging": st.ForestClassifier(max_features=None, **forest),
    "forest": st.ForestClassifier(**forest),
    "boosting": st.BoostedClassifier(),
}
study.compare(rivals).drop(columns="fit_seconds")

# %% [markdown]
# With three predictors there is little to choose between them in accuracy. They differ in shape: a
# tree draws a few boxes, and an ensemble averages many.

# %%
plane = ["age", "passengerClass"]
men = data[data["sex"] == "male"]
st.analyze(men, target="survived", split="binary").plot("boundary", predictors=plane)

# %%
st.analyze(men, target="survived", model=rivals["forest"]).plot("boundary", predictors=plane)
