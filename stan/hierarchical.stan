// Partial pooling of the groups' intercepts a and slopes b, each with a mean and an sd.
functions { #include include/shrinkage.stan }
data {
  int<lower=0> N, K, G;  // rows, predictors and groups
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;  // standardised predictors
  vector<lower=0>[N] weight;  // how many of the survey's rows each row stands for
  vector[2] a_mu_prior, b_mu_prior;  // the mean and sd of each normal prior
  real<lower=0> sig_scale;  // of the priors on a_sig and b_sig
  int<lower=0, upper=1> sig_cauchy, pointwise;  // Cauchy priors? emit loglik and ppd_died?
  vector[G] a_hat, a_info;  // rough estimates and their precisions; zeros will do
  matrix[G, K] b_hat, b_info;
}
parameters {  // Offsets and multipliers only help the sampler. The model is the same without them.
  real<lower=0> a_sig;
  real<offset=mean_centre(a_hat, a_info, a_sig, a_mu_prior),
       multiplier=mean_spread(a_info, a_sig, a_mu_prior)> a_mu;
  vector<offset=centre(a_hat, a_info, a_mu, a_sig), multiplier=spread(a_info, a_sig)>[G] a;
  vector<lower=0>[K] b_sig;
  vector<offset=mean_centre(b_hat, b_info, b_sig, b_mu_prior),
         multiplier=mean_spread(b_info, b_sig, b_mu_prior)>[K] b_mu;
  matrix<offset=centre(b_hat, b_info, b_mu, b_sig), multiplier=spread(b_info, b_sig)>[G, K] b;
}
model {
  a_mu ~ normal(a_mu_prior[1], a_mu_prior[2]);
  b_mu ~ normal(b_mu_prior[1], b_mu_prior[2]);
  if (sig_cauchy) a_sig ~ cauchy(0, sig_scale); else a_sig ~ normal(0, sig_scale);
  if (sig_cauchy) b_sig ~ cauchy(0, sig_scale); else b_sig ~ normal(0, sig_scale);
  a ~ normal(a_mu, a_sig);
  for (k in 1:K) b[ : , k] ~ normal(b_mu[k], b_sig[k]);
  vector[N] eta = a[group] + rows_dot_product(x, b[group]);
  for (i in 1:N) target += weight[i] * binomial_logit_lupmf(died[i] | trials[i], eta[i]);
}
generated quantities {
  real deviance = 0;
  vector[pointwise * N] loglik;
  array[pointwise * N] int ppd_died;
  for (i in 1:N) {
    real eta = a[group[i]] + dot_product(x[i], b[group[i]]);
    deviance -= 2 * weight[i] * binomial_logit_lpmf(died[i] | trials[i], eta);
    if (pointwise) loglik[i] = binomial_logit_lpmf(died[i] | trials[i], eta);
    if (pointwise) ppd_died[i] = binomial_rng(trials[i], inv_logit(eta));
  }
}
