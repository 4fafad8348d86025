/** Prior of a standard deviation, up to a constant: half-Cauchy or half-normal. */
real spread_lpdf(real sig, data real scale, int heavy_tailed) {
  return heavy_tailed ? -log1p(square(sig / scale)) : -0.5 * square(sig / scale);
}

/** Density of logit(rho), up to a constant, when rho is beta: the shapes include the Jacobian. */
real logit_beta_lpdf(real logit_rho, data vector shapes) {
  return shapes[1] * log_inv_logit(logit_rho) + shapes[2] * log1m_inv_logit(logit_rho);
}
