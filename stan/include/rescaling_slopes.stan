// The functions of rescaling.stan, for one predictor's group slopes after another.

vector hyper_means(array[] vector hat, data array[] vector info, vector sig, data vector prior) {
  vector[size(sig)] means;
  for (k in 1:size(sig)) means[k] = hyper_mean(hat[k], info[k], sig[k], prior);
  return means;
}

vector hyper_sds(data array[] vector info, vector sig, data vector prior) {
  vector[size(sig)] sds;
  for (k in 1:size(sig)) sds[k] = hyper_sd(info[k], sig[k], prior);
  return sds;
}

matrix shrunk_means(int G, array[] vector hat, data array[] vector info, vector mu, vector sig) {
  matrix[G, size(sig)] means;
  for (k in 1:size(sig)) means[ : , k] = shrunk_mean(hat[k], info[k], mu[k], sig[k]);
  return means;
}

matrix shrunk_sds(int G, data array[] vector info, vector sig) {
  matrix[G, size(sig)] sds;
  for (k in 1:size(sig)) sds[ : , k] = shrunk_sd(info[k], sig[k]);
  return sds;
}
