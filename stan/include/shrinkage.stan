/*
 * Where a partially pooled effect lies, and how widely it ranges, given the parameters above it.
 *
 * A group's own rows give a rough estimate `hat` with precision `info`. Weighing that against
 * normal(mu, sig) is the textbook formula for shrinkage. As an offset and a multiplier it lets the
 * sampler see a standard normal whatever sig is, so that there is no funnel. Stan adds the
 * Jacobian: poor estimates cost time but cannot change the posterior, and with zeros this is the
 * usual non-centred form.
 */

vector centre(vector hat, vector info, real mu, real sig) {
  return (info .* hat + mu / square(sig)) ./ (info + 1 / square(sig));
}

vector spread(vector info, real sig) {
  return inv_sqrt(info + 1 / square(sig));
}

// The same for mu, of which each estimate is a measurement with variance sig^2 + 1 / info.

real mean_spread(vector info, real sig, vector prior) {
  return inv_sqrt(sum(info ./ (1 + info * square(sig))) + 1 / square(prior[2]));
}

real mean_centre(vector hat, vector info, real sig, vector prior) {
  real pull = dot_product(hat, info ./ (1 + info * square(sig))) + prior[1] / square(prior[2]);
  return pull * square(mean_spread(info, sig, prior));
}

// All four again for slopes, with one column per predictor.

matrix centre(matrix hat, matrix info, vector mu, vector sig) {
  matrix[rows(hat), cols(hat)] result;
  for (k in 1:cols(hat)) result[ : , k] = centre(hat[ : , k], info[ : , k], mu[k], sig[k]);
  return result;
}

matrix spread(matrix info, vector sig) {
  matrix[rows(info), cols(info)] result;
  for (k in 1:cols(info)) result[ : , k] = spread(info[ : , k], sig[k]);
  return result;
}

vector mean_spread(matrix info, vector sig, vector prior) {
  vector[cols(info)] result;
  for (k in 1:cols(info)) result[k] = mean_spread(info[ : , k], sig[k], prior);
  return result;
}

vector mean_centre(matrix hat, matrix info, vector sig, vector prior) {
  vector[cols(hat)] result;
  for (k in 1:cols(hat)) result[k] = mean_centre(hat[ : , k], info[ : , k], sig[k], prior);
  return result;
}
