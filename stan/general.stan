// Any family, link and sum of terms, all given as data. The linear predictor is a sparse matrix
// times the coefficients theta. Each coefficient has a normal prior, whose sd is fixed or is one
// of the scales. To learn the models, read the four small programs beside this one.
functions { #include include/likelihood.stan }
data {
  int<lower=1> family, link;
  int<lower=0> N;
  array[N] int<lower=0> died, trials;
  vector<lower=0>[N] years, weight;
  int<lower=0> sizes_n;
  vector[sizes_n] sizes, size_weight;
  int<lower=0, upper=1> pointwise;

  // The design, in compressed sparse rows
  int<lower=1> J;
  int<lower=0> design_n;
  vector[design_n] design_w;
  array[design_n] int design_v;
  array[N + 1] int design_u;

  // Priors. `sd_of` points into the scales followed by the fixed sds.
  int<lower=0> S, C, F;  // scales, fixed sds, and the family's parameters
  vector[J] prior_mean;
  vector<lower=0>[C] fixed_sd;
  array[J] int<lower=1, upper=S + C> sd_of;
  vector<lower=0>[S] scale_prior;
  vector<lower=0, upper=1>[S] scale_cauchy;
  vector<lower=0>[F] share_alpha, share_beta;

  // A normal approximation to the likelihood, from fit/accelerate/tiers.py. The first D
  // coefficients have a full matrix of information. The rest come in T tiers, each with diagonal
  // information given the coefficients before it. A poor one cannot change the posterior.
  int<lower=0> D, T;
  array[T + 1] int tier_start;
  vector[J] pull;
  matrix[D, D] dense_info;
  vector[J] info;
  array[T + 1] int coupling_start;  // each tier's sparse matrix follows the one before
  vector[coupling_start[T + 1] - 1] coupling_w;
  array[coupling_start[T + 1] - 1] int coupling_v;
  array[J - D + T] int coupling_u;
}
transformed data {
  array[N] int survived;
  for (i in 1:N) survived[i] = trials[i] - died[i];
  array[size(positive(died))] int dead = positive(died);
  array[size(positive(survived))] int living = positive(survived);
  vector[N] n_died = to_vector(died);
  vector[N] n_alive = to_vector(survived);
  real constant = dot_product(weight, lchoose(n_died + n_alive, n_died));
  vector[S + C] padded_sd = append_row(zeros_vector(S), fixed_sd);
  matrix[S + C, S] pick = append_row(identity_matrix(S), rep_matrix(0, C, S));
  matrix[D, D] eye = identity_matrix(D);
  vector[S + C] members = zeros_vector(S + C);
  for (j in 1:J) members[sd_of[j]] += 1;
}
parameters {
  vector<lower=0>[S] scale;
  vector<lower=0, upper=1>[F] shares;
  vector[J] z;  // nearly standard normal, whatever the scales
}
transformed parameters {
  // Given the scales, theta is nearly normal with precision info + 1 / sd^2. It is built from z.
  vector[J] theta = z;
  {
    vector[S + C] sds = padded_sd + pick * scale;
    vector[J] precision = inv_square(sds)[sd_of];
    if (D > 0) {
      matrix[D, D] Q = dense_info + diag_post_multiply(eye, precision[1:D]);
      matrix[D, D] L = cholesky_decompose(Q);
      theta[1:D] = mdivide_left_spd(Q, pull[1:D] + L * z[1:D]);
      jacobian += -sum(log(diagonal(L)));
    }
    for (t in 1:T) {
      int lo = tier_start[t], hi = tier_start[t + 1] - 1;
      int from = coupling_start[t], to = coupling_start[t + 1] - 1;
      vector[hi - lo + 1] m = inv_sqrt(info[lo:hi] + precision[lo:hi]);
      vector[hi - lo + 1] earlier = csr_matrix_times_vector(
        hi - lo + 1, J, coupling_w[from:to], coupling_v[from:to],
        coupling_u[lo - D + t - 1:hi - D + t], theta);
      theta[lo:hi] = m .* (z[lo:hi] + m .* (pull[lo:hi] - earlier));
      jacobian += sum(log(m));
    }
  }
}
model {
  target += -0.5 * dot_product(1 - scale_cauchy, square(scale ./ scale_prior));  // half-normal
  target += -dot_product(scale_cauchy, log1p(square(scale ./ scale_prior)));  // half-Cauchy
  shares ~ beta(share_alpha, share_beta);
  vector[S + C] sds = padded_sd + pick * scale;
  target += -0.5 * dot_self((theta - prior_mean) ./ sds[sd_of]) - dot_product(members, log(sds));

  vector[N] eta = csr_matrix_times_vector(N, J, design_w, design_v, design_u, theta);
  vector[N] hazard = hazards(link, eta, years);
  target += log_kernel(family, hazard, shares, weight, n_died, n_alive, dead, living, sizes,
                       size_weight);
}
generated quantities {
  real deviance;
  vector[pointwise * N] loglik;
  array[pointwise * N] int ppd_died;
  {
    vector[N] eta = csr_matrix_times_vector(N, J, design_w, design_v, design_u, theta);
    vector[N] hazard = hazards(link, eta, years);
    deviance = -2 * (constant + log_kernel(family, hazard, shares, weight, n_died, n_alive, dead,
                                           living, sizes, size_weight));
    for (i in 1:pointwise * N) {
      loglik[i] = row_lpmf(died[i] | trials[i], family, hazard[i], shares);
      ppd_died[i] = row_rng(trials[i], family, hazard[i], shares);
    }
  }
}
