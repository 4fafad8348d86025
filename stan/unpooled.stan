// No pooling: each group has an intercept of its own, and all share the slopes.
data {
  int<lower=0> N, K, G;  // rows, predictors and groups
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;  // standardised predictors
  vector<lower=0>[N] weight;  // how many of the survey's rows each row stands for
  vector[2] a_prior, b_prior;  // the mean and sd of each normal prior
  int<lower=0, upper=1> pointwise;  // whether to emit loglik and ppd_died
}
parameters {
  vector[G] a;  // each group's logit of mortality at the mean of the predictors
  vector[K] b;  // its change per standard deviation of each predictor
}
model {
  a ~ normal(a_prior[1], a_prior[2]);
  b ~ normal(b_prior[1], b_prior[2]);
  vector[N] eta = a[group] + x * b;
  for (i in 1:N) target += weight[i] * binomial_logit_lupmf(died[i] | trials[i], eta[i]);
}
generated quantities {
  real deviance = 0;
  vector[pointwise * N] loglik;
  array[pointwise * N] int ppd_died;
  for (i in 1:N) {
    real eta = a[group[i]] + x[i] * b;
    deviance -= 2 * weight[i] * binomial_logit_lpmf(died[i] | trials[i], eta);
    if (pointwise) loglik[i] = binomial_logit_lpmf(died[i] | trials[i], eta);
    if (pointwise) ppd_died[i] = binomial_rng(trials[i], inv_logit(eta));
  }
}
