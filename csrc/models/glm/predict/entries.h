/* Reading the nonzeros of a term, one row at a time. */
#ifndef GS_MODELS_GLM_PREDICT_ENTRIES_H
#define GS_MODELS_GLM_PREDICT_ENTRIES_H

#include <math.h>
#include <stdint.h>

#include "base/size.h"

/* A term's nonzeros, by row. Another thread may change the arrays, so each use checks them. */
typedef struct {
    size_t first_slot, slot_count, entry_count;
    const int64_t *row_starts; /* NULL if each row has one entry */
    const void *indices;       /* signed integers, which count from first_slot */
    size_t index_size;
    const double *values; /* NULL for ones */
} gs_row_term;

typedef struct {
    size_t begin, end;
} gs_entry_range;

typedef struct {
    size_t slot;
    double value;
} gs_entry;

static inline gs_entry_range gs_row_entries(const gs_row_term *term, size_t row) {
    if (!term->row_starts)
        return (gs_entry_range){row, row + 1};
    return (gs_entry_range){(size_t)term->row_starts[row],
                            gs_min((size_t)term->row_starts[row + 1], term->entry_count)};
}

/* An index that is out of range gives NaN. */
static inline gs_entry gs_read_entry(const gs_row_term *term, size_t k) {
    int64_t index = term->index_size == 1   ? ((const int8_t *)term->indices)[k]
                    : term->index_size == 2 ? ((const int16_t *)term->indices)[k]
                    : term->index_size == 4 ? ((const int32_t *)term->indices)[k]
                                            : ((const int64_t *)term->indices)[k];
    if ((uint64_t)index >= term->slot_count)
        return (gs_entry){term->first_slot, NAN};
    return (gs_entry){term->first_slot + (size_t)index, term->values ? term->values[k] : 1};
}

#endif
