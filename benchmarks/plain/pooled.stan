// The pooled model as a textbook would write it, with the lecture's priors.
data {
  int<lower=1> N, K, G;
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;
}
parameters {
  real a;
  vector[K] b;
}
transformed parameters {
  vector[N] p = inv_logit(a + x * b);
}
model {
  a ~ normal(0, 10);
  b ~ normal(0, 5);
  died ~ binomial(trials, p);
}
generated quantities {
  vector[N] loglik;
  for (i in 1:N) loglik[i] = binomial_lpmf(died[i] | trials[i], p[i]);
  real deviance = -2 * sum(loglik);
  array[N] int ppd_died = binomial_rng(trials, p);
}
