"""
Next year's budget, and why
===========================

A planner has three years of daily sales. She needs next year by month, the reasons behind it, and
the effect of a higher price. The sales here are **simulated**, with a price elasticity of -1.5.
"""

# %%
# Say what you know
# -----------------
# The shop is shut on Sundays. It holds a fair each September, and roadworks kept customers away for
# ten weeks of 2023. A column marks those weeks, so that they are not taken for a weak spring.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts import AutoForecaster, learned_effects
from skts.plotting import plot_components, plot_effects

rng, days = np.random.default_rng(0), pd.date_range("2022", "2024-12-31")
starts = "2022-09-08", "2023-09-14", "2024-09-12", "2025-09-11"
fairs = {day: "fair" for start in starts for day in pd.date_range(start, periods=3)}
X = pd.DataFrame({"price": rng.choice([9.0, 10, 11], 80).repeat(14)[: len(days)]}, days)
X["roadworks"] = days.isin(pd.date_range("2023-03-06", periods=70))
usual = (
    200
    * (1 + 0.2 * np.sin(days.day_of_year / 58))
    * np.array([1, 1, 1, 1, 1.2, 1.5, 0])[days.day_of_week]
)
demand = usual * (X["price"] / 10) ** -1.5 * (1 - 0.4 * X["roadworks"]) * (1 + days.isin(fairs))
y = pd.Series(rng.poisson(demand), days, name="sales")

model = AutoForecaster(holidays=["US", fairs], effects={"price": "elasticity"}).fit(X, y)
past = model.predict_components(X)
print(f"The roadworks cost {-past['roadworks'].sum():,.0f} sales.")
plot_effects(learned_effects(model))

# %%
# The budget
# ----------
# The components sum to the forecast, so they can be added up by month. An interval for a month
# needs whole paths, since the quantiles of days do not add up.
plan = pd.DataFrame({"price": 10.0, "roadworks": False}, pd.date_range("2025", periods=365))
parts = model.forecast_components(365, plan)
paths = model.forecast_samples(365, plan, n_samples=300, random_state=0).resample("MS").sum()
budget = parts.resample("MS").sum().assign(total=lambda months: months.sum(axis=1))
budget[["P10", "P90"]] = paths.quantile([0.1, 0.9], axis=1).T
print(budget.round().astype(int).to_string())
plot_components(parts)

# %%
# A higher price from July
# ------------------------
# The difference between the components of two forecasts says why they differ.
dearer = plan.assign(price=np.where(plan.index.month < 7, 10.0, 12.0))
change = model.forecast_components(365, dearer) - parts
print(change.sum().round().astype(int).to_string())

# %%
# No price above 11 has been seen, so this answer rests on the stated elasticity.
# :doc:`/explaining` has the rules.

plt.show()
