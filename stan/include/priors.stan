/** Prior of standard deviations: half-Cauchy or half-normal. */
real spread_lpdf(vector sig, data real scale, data int heavy_tailed) {
  if (heavy_tailed) return cauchy_lupdf(sig | 0, scale);
  return normal_lupdf(sig | 0, scale);
}

/** Density of logit(rho), up to a constant, when rho is beta: the shapes include the Jacobian. */
real logit_beta_lpdf(vector logit_rho, data vector shapes) {
  return shapes[1] * sum(log_inv_logit(logit_rho)) + shapes[2] * sum(log1m_inv_logit(logit_rho));
}
