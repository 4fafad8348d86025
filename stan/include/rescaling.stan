/*
 * Offsets and multipliers that make each parameter nearly standard normal to the sampler.
 *
 * The likelihood of an effect is roughly normal, with an estimate `hat` and a precision `info`.
 * Times a normal(mu, sig) prior, that gives the mean and sd below. They move with mu and sig, so
 * an effect is non-centred where its prior dominates and centred where its data do, and there is
 * no funnel. Stan adds the Jacobian: a poor `hat` or `info` costs time but cannot change the
 * posterior, and info = 0 is the usual non-centred form.
 */

real shrunk_mean(real hat, real info, real mu, real sig) {
  return mu + (hat - mu) * info / (info + inv_square(sig));
}

vector shrunk_mean(vector hat, vector info, real mu, real sig) {
  return mu + (hat - mu) .* info ./ (info + inv_square(sig));
}

real shrunk_sd(real info, real sig) {
  return inv_sqrt(info + inv_square(sig));
}

vector shrunk_sd(vector info, real sig) {
  return inv_sqrt(info + inv_square(sig));
}

/** What each effect tells about the mean that it shares, once the effect is integrated out. */
vector info_on_mean(data vector info, real sig) {
  return info ./ (1 + info * square(sig));
}

/** Mean and sd of the shared mean of some effects, under a normal(prior[1], prior[2]). */
real hyper_mean(vector hat, data vector info, real sig, data vector prior) {
  vector[size(info)] w = info_on_mean(info, sig);
  return prior[1] + dot_product(w, hat - prior[1]) / (sum(w) + inv_square(prior[2]));
}

real hyper_sd(data vector info, real sig, data vector prior) {
  return shrunk_sd(sum(info_on_mean(info, sig)), prior[2]);
}
