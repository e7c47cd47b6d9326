/* Splitting a pass over a design that has terms into its dense columns and its levels. */
#ifndef GS_MODELS_GLM_PASSES_LEVELS_H
#define GS_MODELS_GLM_PASSES_LEVELS_H

#include "models/glm/data/design.h"

/* The design as the back ends see it (ops.h): only the dense columns count as its columns. */
static inline gs_glm_design gs_dense_view(const gs_glm_design *design) {
    gs_glm_design view = *design;
    view.columns = gs_glm_dense_count(design);
    view.terms = NULL;
    return view;
}

/* Vectors that each have `blocks` coefficient blocks, and then `aux_count` other entries. */
typedef struct {
    size_t count, blocks, aux_count;
    const double *values;
} gs_vector_list;

/* A pass's dense view, with the vectors for it. Without terms, those are the design and the vectors
 * themselves. The struct points into itself, so it must not be copied. */
typedef struct {
    gs_glm_design view;
    const double *vectors;
    gs_level_arrays levels;
    gs_arena arena;
} gs_split_pass;

/* Puts the levels' effects, divided by `scale`, on the device. End the pass even if this fails. */
gs_status gs_begin_split(gs_split_pass *pass, const gs_glm_design *design, gs_vector_list vectors,
                         double scale, gs_call *call);
void gs_end_split(gs_split_pass *pass);

/* Writes the totals of a design with terms, from those of its pass's view and of its levels. */
void gs_join_totals(const gs_glm_design *design, const gs_split_pass *pass,
                    const double *view_totals, double *totals);

#endif
