/* A Schur complement that stays sparse, and is factored by supernodal.h. */
#ifndef GS_LINALG_SPARSE_SPARSE_COMPLEMENT_H
#define GS_LINALG_SPARSE_SPARSE_COMPLEMENT_H

#include "linalg/sparse/complement.h"
#include "linalg/sparse/supernodal.h"

/* The lower triangle of S without the border's corner, sorted by row. */
typedef struct {
    size_t entries;
    uint32_t *rows, *columns;
    uint32_t *row_starts;
    uint32_t *column_starts, *by_column; /* the entries again, sorted by column */
    gs_supernodes *supernodes;
} gs_complement_pattern;

/* Sets `entries`, and if they are fewer than 2^31, `row_starts`. */
gs_status gs_count_complement(gs_complement_pattern *p, const gs_structure *s, gs_arena *arena,
                              gs_call *call);

/* Sets the rest. The caller releases `supernodes`, even if this fails. */
gs_status gs_order_complement(gs_complement_pattern *p, const gs_structure *s, gs_device *device,
                              gs_arena *arena, gs_call *call);

/* Until the pattern is ordered, this leaves out the factor. */
gs_footprint gs_sparse_footprint(const gs_complement_pattern *p, const gs_structure *s);

/* As the functions of dense.h. */
gs_status gs_sparse_complement_new(gs_complement **factor, const gs_elimination *e,
                                   const gs_complement_pattern *p, gs_arena *arena, gs_call *call);

#endif
