// Varying intercepts and slopes in the non-centred form, with the lecture's priors.
data {
  int<lower=1> N, K, G;
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;
}
parameters {
  real a_mu;
  real<lower=0> a_sig;
  vector[K] b_mu;
  vector<lower=0>[K] b_sig;
  vector<offset=a_mu, multiplier=a_sig>[G] a;
  matrix<offset=rep_matrix(b_mu', G), multiplier=rep_matrix(b_sig', G)>[G, K] b;
}
transformed parameters {
  vector[N] p = inv_logit(a[group] + (x .* b[group]) * ones_vector(K));
}
model {
  a_mu ~ normal(0, 20);
  a_sig ~ cauchy(0, 20);
  b_mu ~ normal(0, 20);
  b_sig ~ cauchy(0, 20);
  a ~ normal(a_mu, a_sig);
  for (k in 1:K) b[ : , k] ~ normal(b_mu[k], b_sig[k]);
  died ~ binomial(trials, p);
}
generated quantities {
  vector[N] loglik;
  for (i in 1:N) loglik[i] = binomial_lpmf(died[i] | trials[i], p[i]);
  real deviance = -2 * sum(loglik);
  array[N] int ppd_died = binomial_rng(trials, p);
}
