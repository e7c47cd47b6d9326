/* The logarithm of a long product, such as a determinant, with few calls of log. */
#ifndef GS_LINALG_SPARSE_LOG_PRODUCT_H
#define GS_LINALG_SPARSE_LOG_PRODUCT_H

#include <math.h>

/* It stands for `sum` + log(`product`), and starts as {0, 1}. */
typedef struct {
    double sum, product;
} gs_log_product;

/* The factor should be within 1e200 of 1, either way, as the square root of any double is. If it is
 * not positive and finite, the logarithm will not be finite. */
static inline void gs_include_factor(gs_log_product *total, double factor) {
    total->product *= factor;
    if (!(total->product > 1e-100 && total->product < 1e100))
        *total = (gs_log_product){total->sum + log(total->product), 1};
}

static inline double gs_log_of(gs_log_product total) {
    return total.sum + log(total.product);
}

#endif
