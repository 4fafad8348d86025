/** Each row's logit, with the intercept and slopes of its own group. */
vector logits(vector a, matrix b, data matrix x, array[] int group) {
  vector[rows(x)] eta = a[group];
  for (k in 1:cols(x)) eta += x[ : , k] .* b[group, k];
  return eta;
}

// The functions of rescaling.stan, for one column of group slopes after another.

vector hyper_means(data matrix hat, data matrix info, vector sig, data vector prior) {
  vector[size(sig)] means;
  for (k in 1:size(sig)) means[k] = hyper_mean(col(hat, k), col(info, k), sig[k], prior);
  return means;
}

vector hyper_sds(data matrix info, vector sig, data vector prior) {
  vector[size(sig)] sds;
  for (k in 1:size(sig)) sds[k] = hyper_sd(col(info, k), sig[k], prior);
  return sds;
}

matrix shrunk_means(data matrix hat, data matrix info, vector mu, vector sig) {
  matrix[rows(hat), cols(hat)] means;
  for (k in 1:size(sig)) means[ : , k] = shrunk_mean(col(hat, k), col(info, k), mu[k], sig[k]);
  return means;
}

matrix shrunk_sds(data matrix info, vector sig) {
  matrix[rows(info), cols(info)] sds;
  for (k in 1:size(sig)) sds[ : , k] = shrunk_sd(col(info, k), sig[k]);
  return sds;
}
