"""The scikit-learn estimators: parameters, and a choice of statistic, search and stopping."""
