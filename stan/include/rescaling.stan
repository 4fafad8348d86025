/*
 * Offsets and multipliers that make each parameter nearly standard normal to the sampler.
 *
 * The likelihood of an effect is roughly normal, with an estimate `hat` and a precision `info`.
 * Times a normal(mu, sig) prior, that gives the mean and sd below. They move with mu and sig, so
 * an effect is non-centred where its prior dominates and centred where its data do, and there is
 * no funnel. Stan adds the Jacobian: a poor `hat` or `info` costs time but cannot change the
 * posterior, and info = 0 is the usual non-centred form.
 */

vector shrunk_mean(vector hat, data vector info, real mu, real sig) {
  real precision = inv_square(sig);
  real pull = mu * precision;
  vector[size(info)] means;
  for (j in 1:size(info)) means[j] = fma(hat[j], info[j], pull) / (info[j] + precision);
  return means;
}

vector shrunk_sd(data vector info, real sig) {
  real precision = inv_square(sig);
  vector[size(info)] sds;
  for (j in 1:size(info)) sds[j] = inv_sqrt(info[j] + precision);
  return sds;
}

/** The same for the mean that effects of sd `sig` share; `prior` is its own mean and sd. */
real hyper_mean(vector hat, data vector info, real sig, data vector prior) {
  real variance = square(sig);
  real precision = inv_square(prior[2]);
  real pull = prior[1] * precision;
  for (j in 1:size(info)) {
    if (info[j] > 0) {
      real weight = inv(variance + inv(info[j]));
      precision += weight;
      pull = fma(weight, hat[j], pull);
    }
  }
  return pull / precision;
}

real hyper_sd(data vector info, real sig, data vector prior) {
  real variance = square(sig);
  real precision = inv_square(prior[2]);
  for (j in 1:size(info)) {
    if (info[j] > 0) precision += inv(variance + inv(info[j]));
  }
  return inv_sqrt(precision);
}

/** Estimates of the intercepts given the slopes, from those of each group's logit at `x_bar`. */
vector at_zero(data vector hat, data matrix x_bar, matrix b) {
  vector[size(hat)] a;
  for (g in 1:size(hat)) {
    a[g] = hat[g];
    for (k in 1:cols(b)) a[g] = fma(-x_bar[g, k], b[rows(b) > 1 ? g : 1, k], a[g]);
  }
  return a;
}

/** Estimates of the plot intercepts given the rest, from those of the whole logit. */
vector less(data vector hat, vector eta) {
  vector[size(hat)] u;
  for (p in 1:size(hat)) u[p] = hat[p] - eta[p];
  return u;
}
