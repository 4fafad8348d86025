// One intercept and one slope for each predictor, whatever the group.
functions {
#include include/logits.stan
#include include/likelihood.stan
#include include/priors.stan
#include include/rescaling.stan
}
data {
  // The survey
  int<lower=0> N, K, G, P;  // rows, predictors, groups, plots (0 for no plot effect)
  array[N] int<lower=0> died, trials;
  array[N] int<lower=1, upper=G> group;
  array[N] int<lower=0, upper=P> plot;
  matrix[N, K] x;
  vector<lower=0>[N] years;  // census intervals, or all 1
  int<lower=0, upper=1> overdispersed;  // beta-binomial rather than binomial
  int<lower=0, upper=1> pointwise;  // emit loglik and ppd_died

  // Priors
  vector[2] a_prior, b_prior;  // normal: mean, sd
  vector<lower=0>[2] rho_prior;  // beta: shapes
  real<lower=0> sig_scale;
  int<lower=0, upper=1> sig_cauchy;

  // The weighted rows that the sampler sees; 1:N with weight 1 is the exact likelihood
  int<lower=0> M;
  array[M] int<lower=1, upper=N> node;
  vector<lower=0>[M] weight;

  // Rough estimates and their precisions, for include/rescaling.stan; zeros will do
  vector[1] a_hat, a_info;  // a_hat is the logit at x_bar
  matrix[1, K] x_bar;
  vector[K] b_hat, b_info;
  real rho_hat, rho_info;
  vector[P] u_hat, u_info;  // u_hat is the whole logit at one row of the plot, its anchor
  array[P] int<lower=1, upper=N> anchor;
}
transformed data {
  array[N] int every = linspaced_int_array(N, 1, N);
  vector[N] log_choose;
  for (i in 1:N) log_choose[i] = lchoose(trials[i], died[i]);
}
parameters {
  vector<offset=shrunk_mean(b_hat, b_info, b_prior[1], b_prior[2]),
         multiplier=shrunk_sd(b_info, b_prior[2])>[K] b;
  real<offset=shrunk_mean(at_zero(a_hat, x_bar, shared(b)), a_info, a_prior[1], a_prior[2])[1],
       multiplier=shrunk_sd(a_info, a_prior[2])[1]> a;
  vector<offset=rho_hat, multiplier=inv_sqrt(rho_info + 0.25)>[overdispersed] logit_rho;
  vector<lower=0>[P > 0] u_sig;
  vector<offset=shrunk_mean(less(u_hat, logits(shared(a), shared(b), anchor, x, group)), u_info,
                            0.0, sum(u_sig)),
         multiplier=shrunk_sd(u_info, sum(u_sig))>[P] u;
}
transformed parameters {
  vector[overdispersed] rho = inv_logit(logit_rho);
}
model {
  a ~ normal(a_prior[1], a_prior[2]);
  b ~ normal(b_prior[1], b_prior[2]);
  if (overdispersed) logit_rho[1] ~ logit_beta(rho_prior);
  if (P > 0) {
    u_sig[1] ~ spread(sig_scale, sig_cauchy);
    u ~ normal(0, u_sig[1]);
  }
  vector[M] eta = with_plots(logits(shared(a), shared(b), node, x, group), u, node, plot);
  target += dot_product(weight, log_kernel(eta, rho, node, died, trials, years));
}
generated quantities {
  real deviance;
  vector[pointwise * N] loglik;
  array[pointwise * N] int ppd_died;
  {
    vector[N] eta = with_plots(logits(shared(a), shared(b), every, x, group), u, every, plot);
    vector[N] exact = log_choose + log_kernel(eta, rho, every, died, trials, years);
    deviance = -2 * sum(exact);
    if (pointwise) {
      loglik = exact;
      ppd_died = died_rng(eta, rho, trials, years);
    }
  }
}
