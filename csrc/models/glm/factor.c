/* Factors an information matrix, by Cholesky's method or by QR. */
#include "models/glm/factor.h"

#include "linalg/host/dense.h"
#include "linalg/host/tsqr.h"

gs_status gs_glm_r_factor(const gs_glm *model, const gs_query *query, double *r, gs_call *call) {
    gs_query stacked = *query;
    stacked.kind = gs_is_stacked(query) ? query->kind : GS_R_FACTOR;
    return gs_glm_ask(model, &stacked, r, call);
}

gs_status gs_glm_precise_factor(const gs_glm *model, const gs_query *query,
                                const gs_sparse *to_standardized, double *l, gs_call *call) {
    size_t n = gs_query_dim(&model->design, query);
    gs_arena arena = {0};
    double *r = gs_arena_doubles(&arena, n * n);
    gs_status status = gs_arena_check(&arena, call);
    if (status == GS_OK)
        status = gs_glm_r_factor(model, query, r, call);
    if (status == GS_OK)
        status = gs_tsqr_factor(r, n, to_standardized, l, call);
    gs_arena_free(&arena);
    return status;
}

/* Below these limits, standard errors keep ten digits in float64 and three in float32. */
bool gs_glm_trusts_cholesky(const gs_glm_design *design, double amplification) {
    return amplification < (gs_glm_is_single(design) ? 4e3 : 3e5);
}

gs_status gs_glm_factor(const gs_glm *model, const gs_query *query,
                        const gs_sparse *to_standardized, double *l, double *u, gs_call *call) {
    size_t n = to_standardized->inputs;
    GS_TRY(gs_glm_information(model, query, to_standardized, l, call));
    GS_TRY(gs_cholesky(l, n, 0, call));
    GS_TRY(gs_inverse_root(u, l, n, call));
    if (gs_glm_trusts_cholesky(&model->design, gs_error_amplification(l, u, n)))
        return GS_OK;
    GS_TRY(gs_glm_precise_factor(model, query, to_standardized, l, call));
    return gs_inverse_root(u, l, n, call);
}
