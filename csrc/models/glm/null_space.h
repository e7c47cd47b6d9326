/* Finding aliased columns (aliases.h) from the null space of X, with no QR of its rows. */
#ifndef GS_MODELS_GLM_NULL_SPACE_H
#define GS_MODELS_GLM_NULL_SPACE_H

#include "models/glm/factor.h"

/* These arrays have an entry for each row of X'X: the constant, and then the stored columns. */
typedef struct {
    const double *gram;
    const double *noises; /* as in gs_gram_source */
    /* The user's column, divided by its scale, is the stored one plus this times the constant. */
    const double *constant_parts;
    /* The columns that take part, in the user's order. Column 0 is among them. If `has_constant` is
     * false, it is last, and no relation may involve it. */
    const size_t *order;
    size_t count;
    bool has_constant;

    bool *is_aliased;
    /* NULL, or receives a sum of the relations between the user's scaled columns. In its own
     * relation, aliased column j has the coefficient weights[j]. */
    double *combination;
    const double *weights;
} gs_relation_search;

/* `f` is the factorisation of X'X under gs_glm_max_amplification, without the other columns. */
gs_status gs_find_relations(const gs_glm *model, const gs_relation_search *search,
                            gs_factorisation *f, gs_call *call);

#endif
