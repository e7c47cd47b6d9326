/* Products with a narrow matrix, a *panel*, on the host's threads. The panel stays in the cache
 * while the other operand streams by, so neither is packed. The sums have a fixed order. */
#ifndef GS_LINALG_HOST_PANEL_H
#define GS_LINALG_HOST_PANEL_H

#include <stddef.h>

#include "base/call.h"

/* The panel's rows are read in whole multiples of GS_PANEL_PADDING values. GS_HOST_PANEL columns
 * fill the registers of every instruction set a whole number of times. */
enum { GS_PANEL_PADDING = 8, GS_HOST_PANEL = 48 };

typedef enum {
    GS_SET_PRODUCT,      /* C = A B */
    GS_SUBTRACT_PRODUCT, /* C -= A B */
    GS_NEGATE_PRODUCT,   /* C = -A B */
    GS_TIMES_UPPER,      /* C = A B, where B is upper triangular, and C may be A */
} gs_panel_mode;

/* A is `rows` by `depth`, and B is `depth` by `columns`. B and C are row-major. */
typedef struct {
    gs_panel_mode mode;
    size_t rows, columns, depth;
    double *c;
    size_t c_step;
    const double *a;
    size_t a_row_step, a_column_step;
    const double *b;
    size_t b_step;
} gs_panel_product;

gs_status gs_multiply_panel(gs_panel_product product, gs_call *call);

typedef struct {
    void (*multiply)(const gs_panel_product *product, size_t first_row, size_t end_row);
    size_t block_rows; /* how many it takes at once */
} gs_panel_loops;

#endif
