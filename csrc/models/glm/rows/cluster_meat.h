/* The meat of a cluster sandwich: the sum of the outer products of the clusters' scores. Neither of
 * its forms needs a matrix of all the scores. */
#ifndef GS_MODELS_GLM_ROWS_CLUSTER_MEAT_H
#define GS_MODELS_GLM_ROWS_CLUSTER_MEAT_H

#include "models/glm/rows/clusters.h"

/* Computes the square R for which R'R is the meat, by QR. That loses no digits, but takes time in
 * proportion to the number of clusters times the size of R. */
gs_status gs_factor_meat(const gs_cluster_scores *scores, double *r, gs_call *call);

/* Adds the meat to a square matrix of zeros, in time that depends only on the scores' entries. */
gs_status gs_sum_meat(const gs_cluster_scores *scores, double *meat, gs_call *call);

#endif
