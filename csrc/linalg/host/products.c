/* Dispatches the host's matrix product to the SIMD loop for this processor. */
#include "linalg/host/products.h"

#include "backend/cpu/simd.h"

GS_SIMD_VARIANTS(gs_product_loops, gs_products);

void gs_add_product(const gs_host_product *product, bool single) {
    GS_SIMD_CHOOSE(gs_products, single)->add(product);
}
