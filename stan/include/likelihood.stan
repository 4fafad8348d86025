/** log(x (x + 1) ... (x + m - 1)). A short product is cheaper than two log-gammas. */
real log_rising(real x, int m) {
  if (m == 0) return 0;
  if (m > 8) return log_rising_factorial(x, m);
  real product = x;
  for (j in 1:(m - 1)) product *= x + j;
  return log(product);
}

/** Log probability of surviving `years`, when `eta` is the logit of annual mortality. */
vector log_survival(vector eta, data vector years) {
  return years .* log1m_inv_logit(eta);
}

/**
 * Each row's log-likelihood, less its binomial coefficient.
 *
 * @param eta Logit of annual mortality
 * @param rho Within-row correlation: empty for the binomial, one value for the beta-binomial
 */
vector log_kernel(vector eta, data array[] int died, data array[] int trials,
                  data vector years, vector rho) {
  vector[size(eta)] log_q = log_survival(eta, years);
  if (size(rho) == 0) {
    vector[size(eta)] y = to_vector(died);
    if (min(years) == 1 && max(years) == 1) return y .* eta + to_vector(trials) .* log_q;
    return y .* log1m_exp(log_q) + (to_vector(trials) - y) .* log_q;
  }
  real kappa = (1 - rho[1]) / rho[1];
  vector[size(eta)] kernel;
  for (i in 1:size(eta)) {
    kernel[i] = -log_rising(kappa, trials[i]);
    if (died[i] > 0) kernel[i] += log_rising(-kappa * expm1(log_q[i]), died[i]);
    if (died[i] < trials[i]) kernel[i] += log_rising(kappa * exp(log_q[i]), trials[i] - died[i]);
  }
  return kernel;
}

/** Deaths among each row's own number of trees. */
array[] int died_rng(vector eta, array[] int trials, data vector years, vector rho) {
  vector[size(eta)] log_q = log_survival(eta, years);
  if (size(rho) == 0) return binomial_rng(trials, -expm1(log_q));
  real kappa = (1 - rho[1]) / rho[1];
  // The shapes must stay positive when a probability underflows.
  return beta_binomial_rng(trials, fmax(-kappa * expm1(log_q), 1e-100),
                           fmax(kappa * exp(log_q), 1e-100));
}

/** Add the plot intercepts, if the survey has plots. */
vector with_plots(vector eta, vector u, array[] int plot) {
  if (size(u) == 0) return eta;
  return eta + u[plot];
}
