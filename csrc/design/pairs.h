/* The interaction of two factors, on the host. */
#ifndef GS_DESIGN_PAIRS_H
#define GS_DESIGN_PAIRS_H

#include <stddef.h>
#include <stdint.h>

#include "base/call.h"

typedef struct {
    const int32_t *codes; /* each row's level, from 0 */
    size_t levels;
} gs_coded;

/* Numbers from 0 the pairs of levels that occur, and writes each row's number. The numbers follow
 * the levels of `a`, and within one level the order of first appearance. There must be fewer than
 * 2^32 rows. */
gs_status gs_number_pairs(gs_coded a, gs_coded b, size_t rows, int64_t *numbers, gs_call *call);

#endif
