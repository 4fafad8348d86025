/*
 * Links and families. A link gives each row's hazard, which is minus the log of a tree's chance of
 * surviving the row's interval. A family gives the distribution of deaths at that hazard. Their
 * numbers are the `code` of each class in model/links.py and model/families.py.
 *
 * `own` holds a family's parameters on the whole real line. The first is the logit of rho.
 */

/** The hazard over `years`, under the logit link (1) or the complementary log-log link (2). */
vector hazards(int link, vector eta, data vector years) {
  vector[size(years)] hazard;
  if (link == 1) hazard = years .* log1p_exp(eta);
  else hazard = years .* exp(eta);
  return hazard;
}

/**
 * One row's log-likelihood: binomial (1), beta-binomial (2), or the disturbance family (3).
 *
 * @param shock Minus the log of the chance that the row is not disturbed
 */
real row_lpmf(int died, int trials, int family, real hazard, vector own, real shock) {
  if (family == 1) return binomial_logit_lpmf(died | trials, hazard + log1m_exp(-hazard));
  real kappa = exp(-own[1]);
  real calm = beta_binomial_lpmf(died | trials, -kappa * expm1(-hazard),
                                 fmax(kappa * exp(-hazard), 1e-300));
  if (family == 2) return calm;
  return log_mix(exp(-shock), calm, beta_binomial_lpmf(died | trials, 1, 0.5));
}

/** Deaths drawn from the same distribution. */
int row_rng(int trials, int family, real hazard, vector own, real shock) {
  if (family == 1) return binomial_rng(trials, -expm1(-hazard));
  if (family == 3 && bernoulli_rng(-expm1(-shock))) return beta_binomial_rng(trials, 1, 0.5);
  real kappa = exp(-own[1]);
  return beta_binomial_rng(trials, -kappa * expm1(-hazard), fmax(kappa * exp(-hazard), 1e-300));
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

/** log(x (x + 1) ... (x + m - 1)), where x is kappa times a probability. */
vector log_rising(vector x, data vector m, real kappa) {
  vector[size(m)] logs;
  if (kappa < 1e7) {
    logs = lgamma(x + m) - lgamma(x);
  } else {  // Stirling's series, where a difference of log-gammas would lose its digits
    logs = (x - 0.5) .* log1p(m ./ x) + m .* (log(x + m) - 1) + (inv(x + m) - inv(x)) / 12;
  }
  return logs;
}

/*
 * The weighted sums of `row_lpmf` less the binomial coefficients, in whole vectors for speed.
 * `dead` lists the rows in which a tree died, `living` those in which one survived, and `intact`
 * those in which none died. `sizes` are the distinct numbers of trials, and `size_weight` the total
 * weight of each.
 */

real binomial_kernel(vector hazard, data vector weight, data vector died, data vector alive,
                     array[] int dead) {
  return dot_product(weight[dead] .* died[dead], log1m_exp(-hazard[dead]))
         - dot_product(weight .* alive, hazard);
}

real beta_binomial_kernel(vector hazard, real kappa, data vector weight, data vector died,
                          data vector alive, array[] int dead, array[] int living,
                          data vector sizes, data vector size_weight) {
  vector[size(dead)] alpha = -kappa * expm1(-hazard[dead]);
  vector[size(living)] beta = kappa * exp(-hazard[living]);
  // At a great hazard beta underflows, so the log of its first factor is written out.
  return dot_product(weight[dead], log_rising(alpha, died[dead], kappa))
         + dot_product(weight[living], log(kappa) - hazard[living]
                                       + log_rising(beta + 1, alive[living] - 1, kappa))
         - dot_product(size_weight, log_rising(rep_vector(kappa, size(sizes)), sizes, kappa));
}

/** `shock` has one value per size. `severe` is each row's kernel if it was disturbed. */
real disturbance_kernel(vector hazard, real kappa, vector shock, data vector weight,
                        data vector died, data vector alive, array[] int dead, array[] int intact,
                        data vector sizes, data vector size_weight, array[] int size_of,
                        data vector severe) {
  vector[size(sizes)] log_q = log1m_exp(-shock);
  vector[size(sizes)] by_size = shock + log_q
                                + log_rising(rep_vector(kappa, size(sizes)), sizes, kappa);
  // The log odds that a row was calm, given its deaths, but for the factors of its dead trees
  vector[size(hazard)] calm = log_rising(kappa * exp(-hazard) + 1e-100, alive, kappa)
                              - by_size[size_of] - severe;
  vector[size(dead)] deaths = log_rising(-kappa * expm1(-hazard[dead]), died[dead], kappa);
  return dot_product(size_weight, log_q) + dot_product(weight, severe)
         + dot_product(weight[intact], log1p_exp(calm[intact]))
         + dot_product(weight[dead], log1p_exp(calm[dead] + deaths));
}
