/*
 * The likelihood, binomial or beta-binomial. `eta` is the logit of annual mortality at the rows
 * that `index` lists. These are loops over scalars because Stan differentiates them with fewer
 * operations than the vector forms, and compiles them sooner.
 */

/** Log probability of surviving an interval. */
real log_survival(real eta, data real years) {
  return years * log1m_inv_logit(eta);
}

/** log(x (x + 1) ... (x + m - 1)). A short product is cheaper than two log-gammas. */
real log_rising(real x, int m) {
  if (m == 0) return 0;
  if (x > 1e5) return lgamma(m) - lbeta(x, m);  // where a difference of log-gammas loses its digits
  if (m > 8) return log_rising_factorial(x, m);
  real product = x;
  for (j in 1:(m - 1)) product *= x + j;
  return log(product);
}

real binomial_kernel(real eta, int died, int trials, data real years) {
  if (died == 0) return log_survival(eta, trials * years);
  if (years == 1) return fma(died, eta, log_survival(eta, trials));
  real log_q = log_survival(eta, years);
  return died * log1m_exp(log_q) + (trials - died) * log_q;
}

/** Its shapes are kappa p and kappa (1 - p). The term that depends on kappa alone is left out. */
real beta_binomial_kernel(real eta, real kappa, int died, int trials, data real years) {
  real kernel = 0;
  if (died < trials) {
    real q = years == 1 ? inv_logit(-eta) : exp(log_survival(eta, years));
    kernel = log_rising(kappa * q, trials - died);
  }
  if (died > 0) {
    real p = years == 1 ? inv_logit(eta) : -expm1(log_survival(eta, years));
    kernel += log_rising(kappa * p, died);
  }
  return kernel;
}

/**
 * Each listed row's log-likelihood, less its binomial coefficient.
 *
 * @param rho Within-row correlation: empty for the binomial, one value for the beta-binomial
 */
vector log_kernel(vector eta, vector rho, array[] int index, array[] int died, array[] int trials,
                  data vector years) {
  vector[size(index)] kernel;
  if (size(rho) == 0) {
    for (m in 1:size(index)) {
      int i = index[m];
      kernel[m] = binomial_kernel(eta[m], died[i], trials[i], years[i]);
    }
    return kernel;
  }
  real kappa = (1 - rho[1]) / rho[1];
  array[50] real by_size;  // log_rising(kappa, trials), kept for the sizes that many rows share
  for (m in 1:size(index)) {
    int i = index[m];
    int slot = min(trials[i] + 1, 50);
    if (slot == 50 || is_nan(by_size[slot])) by_size[slot] = log_rising(kappa, trials[i]);
    kernel[m] = beta_binomial_kernel(eta[m], kappa, died[i], trials[i], years[i]) - by_size[slot];
  }
  return kernel;
}

/** Deaths among each row's own number of trees. */
array[] int died_rng(vector eta, vector rho, array[] int trials, data vector years) {
  array[size(trials)] int died;
  for (i in 1:size(trials)) {
    real p = -expm1(log_survival(eta[i], years[i]));
    if (size(rho) > 0 && p > 0 && p < 1) {
      real kappa = (1 - rho[1]) / rho[1];
      p = beta_rng(kappa * p, kappa * (1 - p));
    }
    died[i] = binomial_rng(trials[i], p);
  }
  return died;
}
