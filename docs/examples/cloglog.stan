// A pooled binomial model with a complementary log-log link: a constant hazard over the interval.
data {
  int<lower=0> N, K;
  array[N] int<lower=0> died, trials;
  matrix[N, K] x;
  vector<lower=0>[N] years;
}
parameters {
  real a;
  vector[K] b;
}
model {
  a ~ normal(-2, 2);
  b ~ normal(0, 1);
  died ~ binomial(trials, inv_cloglog(a + x * b + log(years)));
}
generated quantities {
  vector[N] loglik;
  array[N] int ppd_died;
  {
    vector[N] p = inv_cloglog(a + x * b + log(years));
    for (i in 1:N) loglik[i] = binomial_lpmf(died[i] | trials[i], p[i]);
    ppd_died = binomial_rng(trials, p);
  }
  real deviance = -2 * sum(loglik);
}
