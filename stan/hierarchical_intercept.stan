// Partial pooling: the groups' intercepts vary around a common mean, and all share the slopes.
functions { #include include/shrinkage.stan }
data {
  int<lower=0> N, K, G;  // rows, predictors and groups
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;  // standardised predictors
  vector<lower=0>[N] weight;  // how many of the survey's rows each row stands for
  vector[2] a_mu_prior, b_prior;  // the mean and sd of each normal prior
  real<lower=0> sig_scale;  // of the prior on a_sig
  int<lower=0, upper=1> sig_cauchy, pointwise;  // a Cauchy prior? emit loglik and ppd_died?
  vector[G] a_hat, a_info;  // rough estimates and their precisions; zeros will do
}
parameters {  // Offsets and multipliers only help the sampler. The model is the same without them.
  real<lower=0> a_sig;  // the standard deviation of the groups' intercepts
  real<offset=mean_centre(a_hat, a_info, a_sig, a_mu_prior),
       multiplier=mean_spread(a_info, a_sig, a_mu_prior)> a_mu;  // their mean
  vector<offset=centre(a_hat, a_info, a_mu, a_sig), multiplier=spread(a_info, a_sig)>[G] a;
  vector[K] b;  // the change in the logit per standard deviation of each predictor
}
model {
  a_mu ~ normal(a_mu_prior[1], a_mu_prior[2]);
  if (sig_cauchy) a_sig ~ cauchy(0, sig_scale); else a_sig ~ normal(0, sig_scale);
  a ~ normal(a_mu, a_sig);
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
