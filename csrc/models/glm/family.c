/* The host's table of families, and their means. */
#include "models/glm/family.h"

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "kernels/math/glm/families.h"

#define DECLARE(distribution, ...) extern const gs_distribution distribution;
#define DESCRIBE(distribution, link, row, kind) {&(distribution), link, kind, #row},
#define DESCRIBE_SOFTMAX(distribution, link) {&(distribution), link, GS_SOFTMAX_ROW, NULL},
#define LIST_CUTPOINT_ROW(distribution, link, row, kind) (kind) == GS_CUTPOINT_ROW ? (row) : NULL,

GS_FAMILIES(DECLARE)
GS_SOFTMAX_FAMILIES(DECLARE)

const gs_family gs_families[] = {GS_FAMILIES(DESCRIBE) GS_SOFTMAX_FAMILIES(DESCRIBE_SOFTMAX)};
const size_t gs_family_count = GS_COUNT(gs_families);

static gs_row (*const cutpoint_rows[])(gs_row_input) = {GS_FAMILIES(LIST_CUTPOINT_ROW)};

static void cutpoint_probabilities(const gs_family *family, double eta, const double *cutpoints,
                                   size_t classes, double *probabilities) {
    for (size_t c = 0; c < classes; c++) {
        double lower = c > 0 ? cutpoints[c - 1] : -INFINITY;
        double upper = c + 1 < classes ? cutpoints[c] : INFINITY;
        gs_row_input in = {.eta = eta, .parameter = upper - lower, .lower = lower, .upper = upper};
        probabilities[c] = exp(cutpoint_rows[family - gs_families](in).value);
    }
}

static void softmax_probabilities(const double *eta, size_t classes, double *probabilities) {
    gs_softmax softmax = gs_softmax_start();
    for (size_t c = 1; c < classes; c++)
        softmax = gs_softmax_add(softmax, eta[c - 1], false);
    for (size_t c = 0; c < classes; c++)
        probabilities[c] = gs_softmax_probability(softmax, c > 0 ? eta[c - 1] : 0);
}

enum { TASK_ROWS = 4096 };

static void means_task(void *context, size_t task, size_t worker) {
    (void)worker;
    const gs_means_query *q = context;
    for (size_t i = task * TASK_ROWS; i < gs_min((task + 1) * TASK_ROWS, q->sets * q->rows); i++)
        if (gs_has_class_predictors(q->family))
            softmax_probabilities(q->eta + i * (q->classes - 1), q->classes,
                                  q->means + i * q->classes);
        else if (gs_has_cutpoints(q->family))
            cutpoint_probabilities(q->family, q->eta[i],
                                   q->cutpoints + i / q->rows * (q->classes - 1), q->classes,
                                   q->means + i * q->classes);
        else
            q->means[i] = gs_inverse_link(q->family->link, q->eta[i]);
}

gs_status gs_find_means(const gs_means_query *query, gs_call *call) {
    return gs_parallel(gs_divide_up(query->sets * query->rows, TASK_ROWS), means_task,
                       (void *)query, call);
}
