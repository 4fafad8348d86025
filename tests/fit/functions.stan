// Calls each function of tsuga's includes on the data, so that a test can read the results.
functions {
#include include/likelihood.stan
#include include/shrinkage.stan
}
data {
  int N, R, K;
  array[N] int died, trials;
  vector[N] eta, years, weight;
  array[R] vector[1] rho;
  int sizes_n;
  vector[sizes_n] sizes, size_weight;
  matrix[N, K] hat, info;
  vector[K] mu, sig;
  vector[2] prior;
}
transformed data {
  array[N] int survived;
  for (i in 1:N) survived[i] = trials[i] - died[i];
  vector[N] n_died = to_vector(died);
  vector[N] n_alive = to_vector(survived);
}
generated quantities {
  array[2] vector[N] hazard = {hazards(1, eta, years), hazards(2, eta, years)};
  array[size(positive(died))] int dead = positive(died);
  array[2, R] real kernel;
  array[2] vector[N] by_row;
  for (family in 1:2) {
    for (r in 1:R) {
      kernel[family, r] = log_kernel(family, hazard[1], rho[r], weight, n_died, n_alive, dead,
                                     positive(survived), sizes, size_weight);
    }
    for (i in 1:N) by_row[family, i] = row_lpmf(died[i] | trials[i], family, hazard[1, i], rho[1]);
  }
  real great_hazard = log_kernel(2, rep_vector(1000, N), rho[1], weight, n_died, n_alive, dead,
                                 positive(survived), sizes, size_weight);
  matrix[N, K] centres = centre(hat, info, mu, sig);
  matrix[N, K] spreads = spread(info, sig);
  vector[K] mean_centres = mean_centre(hat, info, sig, prior);
  vector[K] mean_spreads = mean_spread(info, sig, prior);
}
