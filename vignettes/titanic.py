# %% [markdown]
# # Who survived the Titanic?
#
# "Women and children first" is the rule that everyone knows. Does the list of 1,309 passengers
# bear it out? **In part.** Women did far better than men, and boys than grown men. But girls
# did no better than women, and half the women in third class died.
#
# ## Let the data choose
#
# CHAID divides the passengers by the predictor with the strongest evidence, merges the categories
# that do not differ, and repeats this within each group until no test is significant. Its p-values
# allow for all that it tried.

# %%
from pathlib import Path

import stattrees as st

folder = "data" if Path("data").is_dir() else "../data"  # a notebook starts in vignettes/
passengers = st.read(f"{folder}/titanic.csv").rename(columns={"passengerClass": "class"})
study = st.analyze(passengers, target="survived", predictors=["sex", "class", "age"])
study.plot()

# %% [markdown]
# Read the tree from the left. Sex comes first, and then class within each sex. Survival runs from
# 97% among first-class women down to 12% among the 612 men of second and third class who were over
# 14 or of unknown age. Age appears only among males.
#
# A tree shows only the winner at each node. Here is what else was tried among males, in node 2.

# %%
study.candidates(2).dropna(subset="groups")[["predictor", "groups", "p_adjusted"]]

# %% [markdown]
# Age was a close second to class, so the order of those two splits means little.
#
# ## Ask our own question
#
# The saying is about sex and childhood, so we set those splits by hand: sex first, and then age at
# 14 in both sexes. We keep to the 1,046 passengers whose age is known.

# %%
known = passengers.dropna(subset="age")
child = st.Split("age", at=14)
force = {(): "sex", ("female",): child, ("male",): child}
guided = st.analyze(known, target="survived", exclude="name", force=force, max_depth=2)
guided.plot()

# %% [markdown]
# Boys survived nearly three times as often as men, 51% against 18%. Among females it seems to be
# the other way round: 64% of girls, and 77% of women.
#
# ## Is the difference real?
#
# A split that appears in one branch and not in another does not prove an interaction. The
# interaction report takes each pair of predictors that the first tree nests, and tests it by
# logistic regression, adjusted for the third predictor and for the search.

# %%
pairs = study.interactions().pairs.rename(columns={"inner": "effect of", "outer": "within"})
pairs[["effect of", "within", "verdict", "p_adjusted"]]

# %%
study.plot("interactions")

# %% [markdown]
# An odds ratio below 1 means that the group named first did worse.
#
# - **Class mattered more for women.** Against first and second class, third class had a twentieth
#   of the odds of survival among women, and about half among men.
# - **Childhood protected only males.** Those over 14 had about a tenth of the odds of boys. Among
#   females the adjusted odds ratio is 1.03 (0.53 to 1.99). Girls seemed to do worse than women
#   because more of them were in third class.
# - **There is no evidence that age mattered more in one class than another**, although the tree
#   cuts it at 35 in one branch and at 14 in another.

# %%
females = known[known["sex"] == "female"]
in_third = (females["class"] == "3rd").groupby(females["age"] <= 14).mean()
print(f"In third class: {in_third[True]:.0%} of girls, {in_third[False]:.0%} of women")
