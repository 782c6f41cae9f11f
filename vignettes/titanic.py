# %% [markdown]
# # Who survived the Titanic?
#
# "Women and children first" is the rule that everyone knows. We ask CHAID whether the passenger
# list bears it out, then steer the tree to look at age, and test what we think we see.

# %%
import stattrees as st

study = st.analyze("data/titanic.csv", target="survived", max_depth=2)
print(study)

# %% [markdown]
# Sex matters most, and class within each sex. The names were left out unasked, and the printout
# says so.

# %%
study.plot()

# %% [markdown]
# ## Age, by hand
#
# CHAID sees age in ten bins, and the youngest bin is wider than "boy". Binary cuts are made at
# exact values. We force sex first, let the search cut the men's age, and cut the women's at 30.75.

# %%
force = {(): "sex", ("male",): "age", ("female",): st.Split("age", at=30.75, missing="below")}
guided = st.analyze("data/titanic.csv", target="survived", force=force, split="binary", max_depth=2)
guided.leaves()[["rule", "n", "share_yes", "share_yes_low", "share_yes_high"]]

# %% [markdown]
# Boys did far better than men, but older women did better than younger ones. Does the effect of
# age really reverse?

# %%
guided.plot("interactions")

# %%
guided.interactions().pairs[["outer", "inner", "unadjusted", "verdict", "p_adjusted"]]

# %% [markdown]
# It reverses only before adjustment. Older women were more often in first class, and once class
# is allowed for, their advantage is no longer clear. The advantage of boys remains.
