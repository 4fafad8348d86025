// Calls each function of tsuga's includes on the data, so that a test can read the results.
functions {
#include include/likelihood.stan
#include include/shrinkage.stan
}
data {
  int N, R, K;
  array[N] int died, trials;
  vector[N] eta, years, weight;
  vector[R] rho;
  int sizes_n;
  vector[sizes_n] sizes, size_weight, shock;
  array[N] int size_of;
  matrix[N, K] hat, info;
  vector[K] mu, sig;
  vector[2] prior;
}
transformed data {
  array[N] int survived, none_died;
  for (i in 1:N) {
    survived[i] = trials[i] - died[i];
    none_died[i] = died[i] == 0;
  }
  vector[N] n_died = to_vector(died);
  vector[N] n_alive = to_vector(survived);
  vector[N] severe = lbeta(n_died + 1, n_alive + 0.5) - lbeta(1, 0.5);
  vector[R] kappa = (1 - rho) ./ rho;
  vector[1] own = logit(rho[1:1]);
}
generated quantities {
  array[2] vector[N] hazard = {hazards(1, eta, years), hazards(2, eta, years)};
  array[size(positive(died))] int dead = positive(died);
  array[3, R] real kernel;
  for (r in 1:R) {
    kernel[1, r] = binomial_kernel(hazard[1], weight, n_died, n_alive, dead);
    kernel[2, r] = beta_binomial_kernel(hazard[1], kappa[r], weight, n_died, n_alive, dead,
                                        positive(survived), sizes, size_weight);
    kernel[3, r] = disturbance_kernel(hazard[1], kappa[r], shock, weight, n_died, n_alive, dead,
                                      positive(none_died), sizes, size_weight, size_of, severe);
  }
  array[3] vector[N] by_row;
  for (family in 1:3) {
    for (i in 1:N) {
      by_row[family, i] = row_lpmf(died[i] | trials[i], family, hazard[1, i], own,
                                   shock[size_of[i]]);
    }
  }
  array[5000] int disturbed_draws;
  for (k in 1:5000) disturbed_draws[k] = row_rng(6, 3, 0.2, own, 0.5);
  real great_hazard = beta_binomial_kernel(rep_vector(1000, N), kappa[1], weight, n_died, n_alive,
                                           dead, positive(survived), sizes, size_weight);
  real great_hazard_disturbed = disturbance_kernel(rep_vector(1000, N), kappa[1], shock, weight,
                                                   n_died, n_alive, dead, positive(none_died),
                                                   sizes, size_weight, size_of, severe);
  matrix[N, K] centres = centre(hat, info, mu, sig);
  matrix[N, K] spreads = spread(info, sig);
  vector[K] mean_centres = mean_centre(hat, info, sig, prior);
  vector[K] mean_spreads = mean_spread(info, sig, prior);
}
