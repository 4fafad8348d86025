// Any family, link and sum of terms, all given as data. The linear predictor is a sparse matrix
// times the coefficients theta. Each coefficient has a normal prior, whose sd is fixed or is one
// of the scales. To learn the models, read the four small programs beside this one.
functions { #include include/likelihood.stan }
data {
  int<lower=1> family, link;
  int<lower=0> N;
  array[N] int<lower=0> died, trials;
  vector<lower=0>[N] years, weight;
  int<lower=0, upper=1> pointwise;

  // The family's parameters, and the distinct pairs of a number of trials and an interval
  int<lower=0> F, sizes_n;
  vector[sizes_n] sizes, size_years, size_weight;
  array[N] int size_of;
  matrix[sizes_n, F] size_x;  // times the parameters, the logit of being disturbed in one year

  // The design, in compressed sparse rows
  int<lower=1> J;
  int<lower=0> design_n;
  vector[design_n] design_w;
  array[design_n] int design_v;
  array[N + 1] int design_u;

  // Priors. `sd_of` points into the scales followed by the fixed sds.
  int<lower=0> S, C, R;  // scales, fixed sds and partial correlations
  vector[J] prior_mean;
  vector<lower=0>[C] fixed_sd;
  array[J] int<lower=1, upper=S + C> sd_of;
  vector<lower=0>[S] scale_prior;
  vector<lower=0, upper=1>[S] scale_cauchy;
  // The free parameters: the family's, then the logit of each (partial + 1) / 2. Each is normal or
  // is the logit of a beta.
  vector<lower=0>[F + R] beta_a, beta_b, normal_precision;
  vector[F + R] normal_mean;

  // Correlated effects. Each pair of blocks has a leader and a follower, and `ties` holds the
  // pairs of their coefficients, in the followers' order. Matrices of 0 and 1 pick out the blocks.
  matrix[S, R] follows;
  matrix[R, S] leads;
  matrix[R, R] earlier_pair;  // of the same follower
  int<lower=0> ties;
  array[ties] int tie_pair, tie_leader;
  array[J + 1] int tie_start;  // of each coefficient's ties

  // A normal approximation to the likelihood, from fit/accelerate/tiers.py. The first D
  // coefficients have a full matrix of information. The rest come in T tiers, each with diagonal
  // information given the coefficients before it. A poor one cannot change the posterior.
  int<lower=0> D, T;
  array[T + 1] int tier_start;
  vector[F + R] free_centre;
  matrix[F + R, F + R] free_root;
  vector[J] pull;
  matrix[J, F] pull_slope;  // how the pull moves with the family's parameters
  matrix[D, D] dense_info;
  vector[J] info;
  array[T + 1] int coupling_start;  // each tier's sparse matrix follows the one before
  vector[coupling_start[T + 1] - 1] coupling_w;
  array[coupling_start[T + 1] - 1] int coupling_v;
  array[J - D + T] int coupling_u;
}
transformed data {
  array[N] int survived, none_died;
  for (i in 1:N) {
    survived[i] = trials[i] - died[i];
    none_died[i] = died[i] == 0;
  }
  array[size(positive(died))] int dead = positive(died);
  array[size(positive(survived))] int living = positive(survived);
  array[size(positive(none_died))] int intact = positive(none_died);
  vector[N] ones = ones_vector(N);
  vector[N] n_died = to_vector(died);
  vector[N] n_alive = to_vector(survived);
  vector[N] deaths = weight .* n_died;
  vector[N] trees = weight .* (n_died + n_alive);
  vector[N] years_alive = weight .* n_alive .* years;
  int timed = min(years) != 1 || max(years) != 1;
  vector[N] severe = lbeta(n_died + 1, n_alive + 0.5) - lbeta(1, 0.5);
  real constant = dot_product(weight, lchoose(n_died + n_alive, n_died));
  vector[S + C] padded_sd = append_row(zeros_vector(S), fixed_sd);
  matrix[S + C, S] pick = append_row(identity_matrix(S), rep_matrix(0, C, S));
  matrix[D, D] eye = identity_matrix(D);
  matrix[S, S] eye_of_scales = identity_matrix(S);
  vector[S + C] members = zeros_vector(S + C);
  for (j in 1:J) members[sd_of[j]] += 1;
  vector[ties] tie_ones = ones_vector(ties);
  array[ties] int tie_number = linspaced_int_array(ties, 1, max(ties, 1));
  int dense_ties = tie_start[D + 1] - 1;
  matrix[D, dense_ties] dense_follows = rep_matrix(0, D, dense_ties);
  matrix[dense_ties, D] dense_leads = rep_matrix(0, dense_ties, D);
  for (j in 1:D) {
    for (t in tie_start[j]:tie_start[j + 1] - 1) {
      dense_follows[j, t] = 1;
      dense_leads[t, tie_leader[t]] = 1;
    }
  }
}
parameters {  // The last two are nearly standard normal, whatever the scales.
  vector<lower=0>[S] scale;
  vector[F + R] w;
  vector[J] z;
}
transformed parameters {
  vector[F + R] free = free_centre + free_root * w;
  // Given the leaders, theta plus `lean` times each of them is normal with these sds.
  vector[S + C] sds = padded_sd + pick * scale;
  vector[R] lean = w[F + 1:F + R];
  if (R > 0) {
    vector[R] partial = tanh(0.5 * free[F + 1:F + R]);
    vector[R] log_left = 0.5 * log1m(square(partial));
    vector[S] log_sd = log(scale) + follows * log_left;
    vector[R] slope = partial
                      .* exp(follows' * log(scale) + earlier_pair * log_left - leads * log_sd);
    matrix[S, S] undo = inverse(eye_of_scales + diag_post_multiply(follows, slope) * leads);
    lean = rows_dot_product(follows' * undo, leads);
    sds = padded_sd + pick * exp(log_sd);
  }

  // Given all that, theta is nearly normal with precision info + 1 / sd^2. It is built from z.
  vector[J] theta = z;
  {
    vector[J] precision = inv_square(sds)[sd_of];
    vector[J] moved = pull + pull_slope * (free[1:F] - free_centre[1:F]);
    if (D > 0) {
      matrix[D, D] Q = dense_info + diag_post_multiply(eye, precision[1:D]);
      if (dense_ties > 0) {
        matrix[D, D] M = eye + diag_post_multiply(dense_follows, lean[tie_pair[1:dense_ties]])
                               * dense_leads;
        matrix[D, D] K = diag_pre_multiply(sqrt(precision[1:D]), M);
        Q = dense_info + K' * K;
      }
      matrix[D, D] L = cholesky_decompose(Q);
      theta[1:D] = mdivide_left_spd(Q, moved[1:D] + L * z[1:D]);
      jacobian += -sum(log(diagonal(L)));
    }
    for (t in 1:T) {
      int lo = tier_start[t], hi = tier_start[t + 1] - 1;
      int from = coupling_start[t], to = coupling_start[t + 1] - 1;
      vector[hi - lo + 1] m = inv_sqrt(info[lo:hi] + precision[lo:hi]);
      vector[hi - lo + 1] earlier = csr_matrix_times_vector(
        hi - lo + 1, J, coupling_w[from:to], coupling_v[from:to],
        coupling_u[lo - D + t - 1:hi - D + t], theta);
      if (tie_start[hi + 1] > tie_start[lo]) {
        vector[J] tied = csr_matrix_times_vector(J, ties, tie_ones, tie_number, tie_start,
                                                 lean[tie_pair] .* theta[tie_leader]);
        earlier = earlier + precision[lo:hi] .* tied[lo:hi];
      }
      theta[lo:hi] = m .* (z[lo:hi] + m .* (moved[lo:hi] - earlier));
      jacobian += sum(log(m));
    }
  }

  real kernel;  // the log-likelihood less the binomial coefficients
  {
    vector[N] eta = csr_matrix_times_vector(N, J, design_w, design_v, design_u, theta);
    // Stan's exp and log take several values at a time, and log1p_exp does not. They are safe while
    // no eta is beyond 560. With a plain 1 for `ones`, stanc would put log1p_exp back.
    if (family == 1 && link == 1 && dot_self(square(eta)) < 1e11) {
      vector[N] hazard = log(ones + exp(eta));
      if (timed) {
        kernel = dot_product(deaths[dead], log1m_exp(-years[dead] .* log1p_exp(eta[dead])))
                 - dot_product(years_alive, hazard);
      } else {
        kernel = dot_product(deaths, eta) - dot_product(trees, hazard);
      }
    } else {
      vector[N] hazard = hazards(link, eta, years);
      if (family == 1) {
        kernel = binomial_kernel(hazard, weight, n_died, n_alive, dead);
      } else if (family == 2) {
        kernel = beta_binomial_kernel(hazard, exp(-free[1]), weight, n_died, n_alive, dead, living,
                                      sizes, size_weight);
      } else {
        vector[sizes_n] shock = hazards(1, size_x * free[1:F], size_years);
        kernel = disturbance_kernel(hazard, exp(-free[1]), shock, weight, n_died, n_alive, dead,
                                    intact, sizes, size_weight, size_of, severe);
      }
    }
  }
}
model {
  target += -0.5 * dot_product(1 - scale_cauchy, square(scale ./ scale_prior));  // half-normal
  target += -dot_product(scale_cauchy, log1p(square(scale ./ scale_prior)));  // half-Cauchy
  target += dot_product(beta_a, free) - dot_product(beta_a + beta_b, log1p_exp(free));
  target += -0.5 * dot_product(normal_precision, square(free - normal_mean));
  vector[J] deviation = theta - prior_mean;
  if (R > 0) {
    deviation = deviation + csr_matrix_times_vector(J, ties, tie_ones, tie_number, tie_start,
                                                    lean[tie_pair] .* theta[tie_leader]);
  }
  target += -0.5 * dot_self(deviation ./ sds[sd_of]) - dot_product(members, log(sds));
  target += kernel;
}
generated quantities {
  real deviance = -2 * (constant + kernel);
  vector[pointwise * N] loglik;
  array[pointwise * N] int ppd_died;
  if (pointwise) {
    vector[N] eta = csr_matrix_times_vector(N, J, design_w, design_v, design_u, theta);
    vector[N] hazard = hazards(link, eta, years);
    vector[sizes_n] shock = hazards(1, size_x * free[1:F], size_years);
    for (i in 1:N) {
      loglik[i] = row_lpmf(died[i] | trials[i], family, hazard[i], free, shock[size_of[i]]);
      ppd_died[i] = row_rng(trials[i], family, hazard[i], free, shock[size_of[i]]);
    }
  }
}
