/* Products of the user's rows with many vectors, in float64 and on the user's scale. Predictions
 * and their standard errors are made of these. The rows are read where they are.
 *
 * A vector has an entry for each slot: the constant, each dense column, and then each term's levels
 * or columns. The caller applies a factor's contrasts to the vectors, so a factor has one nonzero
 * in each row. */
#ifndef GS_MODELS_GLM_PREDICT_PRODUCTS_H
#define GS_MODELS_GLM_PREDICT_PRODUCTS_H

#include "design/table.h"
#include "models/glm/predict/entries.h"

typedef struct {
    gs_table dense; /* with no selected rows and no flags */
    const gs_row_term *terms;
    size_t term_count;
} gs_new_rows;

typedef struct {
    const double *vectors; /* by slot, and then by vector */
    size_t count;
    bool is_absolute;   /* take the absolute value of each entry of the rows */
    bool wants_squares; /* give each row's sum of the squares of its products */
    double *result;     /* by vector, and then by row */
} gs_new_products;

/* Computes the products on the host. No product of a row is finite if the row has a value that is
 * not, or an index that is out of range. */
gs_status gs_host_products(const gs_new_rows *rows, const gs_new_products *job, gs_call *call);

/* Computes the products on an OpenCL device with float64. There must be dense columns, and no
 * terms, and the job must not be absolute. Fails at a value that is not finite. */
gs_status gs_device_products(gs_device *device, const gs_table *dense, const gs_new_products *job,
                             gs_call *call);

/* Computes t'St for each row, from the nonzeros t of its terms. S is symmetric, with `size` rows:
 * one for each slot from the first term's on. */
gs_status gs_term_quadratic_forms(const gs_new_rows *rows, const double *matrix, size_t size,
                                  double *result, gs_call *call);

#endif
