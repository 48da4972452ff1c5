"""What the linear learner and its compiled code must agree on."""

# How much of each error enters the running means of recent errors.
TREND_RATES = (1.0, 0.25, 0.05, 0.005)
