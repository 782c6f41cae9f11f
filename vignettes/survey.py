# %% [markdown]
# # Who has high cholesterol in the United States?
#
# NHANES 2009–2010 measured total cholesterol in 7,846 people; over 240 mg/dl counts as high.
# **It is commonest in women of 40 and over, and in men of 40 to 59.** Ignoring how the sample was
# drawn would have added findings that the survey cannot establish.
#
# ## Segments, with the design
#
# The survey draws people in clusters within strata, and samples some groups more heavily than
# others. Weights make the estimates those of the population. Strata and clusters make the tests and
# intervals allow for neighbours being alike.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

import stattrees as st

folder = "data" if Path("data").is_dir() else "../data"  # a notebook starts in vignettes/
people = st.read(f"{folder}/nhanes.csv").dropna(subset="HI_CHOL")
ages = {"(0,19]": "under 20", "(19,39]": "20-39", "(39,59]": "40-59", "(59,Inf]": "60+"}
people["age"] = pd.Categorical(people["agecat"].map(ages), list(ages.values()), ordered=True)
people["race"] = people["race"].map({1: "Hispanic", 2: "white", 3: "black", 4: "other"})
people["sex"] = people["RIAGENDR"].map({1: "male", 2: "female"})
people["high cholesterol"] = people["HI_CHOL"].map({0: "no", 1: "yes"})

question = {"target": "high cholesterol", "predictors": ["age", "race", "sex"]}
design = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
study = st.analyze(people, **question, **design)
study.plot()

# %% [markdown]
# Prevalence rises from under 1% below the age of 20 to 8% at 20 to 39. From 40 the sexes part: it
# stays near 20% in women, but falls from 17% to 10% in men after 60. The survey sees each person
# once, so it cannot say whether that fall is due to treatment, or to who lives to 60.
#
# The gains table ranks the segments, as one would to plan screening. `share` is the segment's share
# of the population, `response` its prevalence, and `gain` its share of all who have high
# cholesterol.

# %%
study.gains("yes")[["rule", "n", "share", "response", "gain", "cumulative_gain"]]

# %% [markdown]
# The first two segments are 42% of the population, and hold 70% of those with high cholesterol.
#
# ## What ignoring the design would have claimed
#
# There are two common shortcuts: to drop the weights, or to pass them as counts, as if each
# respondent were thousands of independent people.

# %%
people["count"] = people["WTMEC2YR"].round()
ways = {"with the design": design, "unweighted": {}, "weights as counts": {"freq_weight": "count"}}
studies = {name: st.analyze(people, **question, **way) for name, way in ways.items()}


def claims(study):
    overall, splits = study.collapse(0).leaves().iloc[0], study.nodes()["predictor"]
    prevalence = "{:.2%} ({:.2%} to {:.2%})".format(*overall.filter(like="share_yes"))
    return prevalence, len(study.leaves()), (splits == "race").sum()


columns = ["prevalence (95% CI)", "segments", "splits on race"]
pd.DataFrame(map(claims, studies.values()), pd.Index(ways, name="analysis"), columns)

# %%
studies["unweighted"].plot()

# %% [markdown]
# Without weights, the prevalence is 10.0% where the population's is 11.2%. The tree also claims
# that among men of 20 to 39, those who are Hispanic or of other races have twice the prevalence of
# the rest, at p = 0.002. That may be so, but with the design the tree finds no significant split at
# that age.
#
# With weights as counts the prevalence is right, but its interval has no width to speak of. Every
# difference is significant, and all 32 combinations of age, race and sex become segments.
#
# ## Which can be trusted?
#
# We toss a coin for each of the 31 clusters, and offer the result as the only predictor. It cannot
# matter, so a valid test should split on it in about 5 of 100 tries, or fewer.

# %%
random = np.random.default_rng(0)
cluster = people.groupby(["SDMVSTRA", "SDMVPSU"]).ngroup()
false_splits = pd.Series(0, pd.Index(ways, name="analysis"))
for _ in range(100):
    people["coin"] = random.integers(2, size=cluster.max() + 1)[cluster]
    for name, way in ways.items():
        tossed = st.analyze(people, target="high cholesterol", predictors="coin", **way)
        false_splits[name] += len(tossed.nodes()) > 1
false_splits.to_frame("false splits in 100 tries")

# %% [markdown]
# Only the analysis with the design keeps that promise. Without it, whatever varies from place to
# place can look significant.
