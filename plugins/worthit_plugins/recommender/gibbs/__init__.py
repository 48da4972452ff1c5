"""The Gibbs sampler behind the `bayesian` recommender."""
