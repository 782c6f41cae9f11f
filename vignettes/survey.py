# %% [markdown]
# # Who has high cholesterol in the United States?
#
# NHANES draws people in clusters within strata, and samples some groups more heavily than others.
# We segment it with that design, and then see what ignoring it would have claimed.

# %%
import numpy as np
import pandas as pd

import stattrees as st

data = st.read("data/nhanes.csv")
data["race"] = data["race"].map({1: "Hispanic", 2: "white", 3: "black", 4: "other"})
data["sex"] = data.pop("RIAGENDR").map({1: "male", 2: "female"})
design = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
study = st.analyze(data, target="HI_CHOL", **design)
study.plot()

# %% [markdown]
# The gains table ranks the segments. An index of 100 is the population's rate.

# %%
study.gains(1)[["rule", "n", "response", "gain", "index"]]

# %% [markdown]
# ## Without the design
#
# The commonest mistake is to pass the weights as counts. Each respondent then stands for thousands
# of independent people, and every difference is significant.

# %%
data["count"] = data["WTMEC2YR"].round()
shared = {"target": "HI_CHOL", "predictors": ["agecat", "race", "sex"]}
studies = {
    "design": study,
    "unweighted": st.analyze(data, **shared),
    "weights as counts": st.analyze(data, **shared, freq_weight="count"),
}
pd.Series({name: len(own.leaves()) for name, own in studies.items()}, name="leaves")

# %% [markdown]
# To see which can be trusted, we toss a coin for each cluster and offer that as the only predictor.
# It cannot matter, so a valid test splits on it in about 5% of tosses or fewer.

# %%
random = np.random.default_rng(0)
cluster = data.groupby(["SDMVSTRA", "SDMVPSU"]).ngroup()
ways = {"design": design, "unweighted": {}, "weights as counts": {"freq_weight": "count"}}
splits = []
for _ in range(100):
    data["coin"] = random.integers(2, size=cluster.max() + 1)[cluster]
    fits = (st.analyze(data, target="HI_CHOL", predictors="coin", **way) for way in ways.values())
    splits.append([len(own.leaves()) > 1 for own in fits])
pd.DataFrame(splits, columns=list(ways)).mean().rename("share of false splits")
