"""The pages of `worthit ui`: a front page, and MLflow's UI behind it."""
