/* The inner loop of the host's matrix products: the dot product of every row of A with every row of
 * B. */
#ifndef GS_LINALG_HOST_PRODUCTS_H
#define GS_LINALG_HOST_PRODUCTS_H

#include <stdbool.h>
#include <stddef.h>

/* Rows of float or of double that start `step` elements apart. */
typedef struct {
    const void *data;
    size_t count, step;
} gs_host_rows;

/* C += scale A B', over the first `length` elements of each row. */
typedef struct {
    gs_host_rows a, b;
    size_t length;
    double scale;
    double *c;
    size_t c_step;
    bool lower_only; /* entries above C's diagonal may be skipped */
    /* Data that the caller will read next, or NULL. It is prefetched a little at a time while the
     * product runs, when the memory bus is otherwise idle. */
    const char *ahead;
    size_t ahead_bytes;
} gs_host_product;

typedef struct {
    void (*add)(const gs_host_product *product);
} gs_product_loops;

/* Runs on the calling thread. `single` means that A and B hold floats, not doubles. */
void gs_add_product(const gs_host_product *product, bool single);

#endif
