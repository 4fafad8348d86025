/**
 * The linear predictor at the rows that `index` lists, without plot effects.
 *
 * @param a Intercepts: one, or one a group
 * @param b Slopes: one row, or one a group
 */
vector logits(vector a, matrix b, array[] int index, data matrix x, array[] int group) {
  vector[size(index)] eta;
  for (m in 1:size(index)) {
    int i = index[m];
    int g = rows(b) > 1 ? group[i] : 1;
    real total = a[size(a) > 1 ? group[i] : 1];
    for (k in 1:cols(x)) total = fma(x[i, k], b[g, k], total);
    eta[m] = total;
  }
  return eta;
}

/** Add the plot intercepts, if the survey has plots. */
vector with_plots(vector eta, vector u, array[] int index, array[] int plot) {
  vector[size(index)] total = eta;
  if (size(u) > 0) {
    for (m in 1:size(index)) total[m] += u[plot[index[m]]];
  }
  return total;
}

/** An intercept or slopes that all groups share, in the shape that `logits` takes. */
vector shared(real a) {
  return [a]';
}

matrix shared(vector b) {
  return to_matrix(b, 1, size(b));
}
