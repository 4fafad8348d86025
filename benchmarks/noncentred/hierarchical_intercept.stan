// Varying intercepts in the non-centred form, with the lecture's priors.
data {
  int<lower=1> N, K, G;
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  matrix[N, K] x;
}
parameters {
  real a_mu;
  real<lower=0> a_sig;
  vector<offset=a_mu, multiplier=a_sig>[G] a;
  vector[K] b;
}
transformed parameters {
  vector[N] p = inv_logit(a[group] + x * b);
}
model {
  a_mu ~ normal(0, 20);
  a_sig ~ cauchy(0, 20);
  a ~ normal(a_mu, a_sig);
  b ~ normal(0, 5);
  died ~ binomial(trials, p);
}
generated quantities {
  vector[N] loglik;
  for (i in 1:N) loglik[i] = binomial_lpmf(died[i] | trials[i], p[i]);
  real deviance = -2 * sum(loglik);
  array[N] int ppd_died = binomial_rng(trials, p);
}
