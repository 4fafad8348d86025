/*
 * Links and families. A link gives each row's hazard, which is minus the log of a tree's chance of
 * surviving the row's interval. A family gives the distribution of deaths at that hazard. Their
 * numbers are the `code` of each class in model/links.py and model/families.py.
 */

/** The hazard over `years`, under the logit link (1) or the complementary log-log link (2). */
vector hazards(int link, vector eta, data vector years) {
  vector[size(years)] hazard;
  if (link == 1) hazard = years .* log1p_exp(eta);
  else hazard = years .* exp(eta);
  return hazard;
}

/** One row's log-likelihood, binomial (1) or beta-binomial (2) with correlation shares[1]. */
real row_lpmf(int died, int trials, int family, real hazard, vector shares) {
  if (family == 1) return binomial_logit_lpmf(died | trials, hazard + log1m_exp(-hazard));
  real kappa = 1 / shares[1] - 1;
  return beta_binomial_lpmf(died | trials, -kappa * expm1(-hazard), kappa * exp(-hazard));
}

/** Deaths drawn from the same distribution. */
int row_rng(int trials, int family, real hazard, vector shares) {
  if (family == 1) return binomial_rng(trials, -expm1(-hazard));
  real kappa = 1 / shares[1] - 1;
  return beta_binomial_rng(trials, -kappa * expm1(-hazard), kappa * exp(-hazard));
}

/** The positions of the counts above zero. */
array[] int positive(array[] int counts) {
  array[size(counts)] int found;
  int n = 0;
  for (i in 1:size(counts)) {
    if (counts[i] > 0) {
      n += 1;
      found[n] = i;
    }
  }
  return head(found, n);
}

/** The weighted sum of log(x (x + 1) ... (x + m - 1)), where x is kappa times a probability. */
real log_rising(vector x, data vector m, data vector weight, real kappa) {
  real total;
  if (kappa < 1e7) {
    total = dot_product(weight, lgamma(x + m) - lgamma(x));
  } else {  // Stirling's series, where a difference of log-gammas would lose its digits
    total = dot_product(weight, (x - 0.5) .* log1p(m ./ x) + m .* (log(x + m) - 1)
                                + (inv(x + m) - inv(x)) / 12);
  }
  return total;
}

/**
 * The weighted sum of `row_lpmf` less the binomial coefficients, in whole vectors for speed.
 *
 * @param dead The rows in which a tree died; `living` likewise
 * @param sizes The distinct numbers of trials, with the total weight of each in `size_weight`
 */
real log_kernel(int family, vector hazard, vector shares, data vector weight, data vector died,
                data vector alive, array[] int dead, array[] int living, data vector sizes,
                data vector size_weight) {
  real total;
  if (family == 1) {
    total = dot_product(weight[dead] .* died[dead], log1m_exp(-hazard[dead]))
            - dot_product(weight .* alive, hazard);
  } else {
    real kappa = 1 / shares[1] - 1;
    vector[size(dead)] alpha = -kappa * expm1(-hazard[dead]);
    vector[size(living)] beta = kappa * exp(-hazard[living]);
    // At a great hazard beta underflows, so the log of its first factor is written out.
    total = log_rising(alpha, died[dead], weight[dead], kappa)
            + dot_product(weight[living], log(kappa) - hazard[living])
            + log_rising(beta + 1, alive[living] - 1, weight[living], kappa)
            - log_rising(rep_vector(kappa, size(sizes)), sizes, size_weight, kappa);
  }
  return total;
}
