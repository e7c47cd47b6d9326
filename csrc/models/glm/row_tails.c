/* Evaluates the families' distribution functions on all threads. */
#include "models/glm/row_tails.h"

#include <math.h>

#include "backend/cpu/threads.h"
#include "models/glm/saturated.h"

enum { TASK_ROWS = 256 };

static const gs_tails below_all = {-INFINITY, 0}, above_all = {0, -INFINITY};
static const gs_row_tails undefined = {{NAN, NAN}, {NAN, NAN}};

static gs_tails cutpoint_tails(const gs_tails_query *q, size_t cutpoint, double eta) {
    gs_mean below = gs_mean_at(q->family->link, q->aux[cutpoint] - eta);
    return (gs_tails){below.mean.log, below.complement.log};
}

static gs_row_tails class_tails(const gs_tails_query *q, double y, double eta) {
    if (!(y >= 0 && y <= (double)q->aux_count))
        return undefined;
    size_t number = (size_t)y;
    return (gs_row_tails){number > 0 ? cutpoint_tails(q, number - 1, eta) : below_all,
                          number < q->aux_count ? cutpoint_tails(q, number, eta) : above_all};
}

static gs_row_tails number_tails(const gs_tails_query *q, size_t row) {
    const gs_family *family = q->family;
    const gs_distribution *distribution = family->distribution;
    double aux = q->aux_count ? q->aux[0] : 1, weight = q->weights[row], y = q->y[row];
    double precision = q->dispersion > 0 ? 1 / q->dispersion : gs_precision(family, aux).value;
    gs_tails_input in = {gs_mean_at(family->link, q->eta[row]), q->trials[row], weight * precision,
                         distribution->has_power ? q->power : aux};
    bool is_possible = gs_has_real_mean(family) ||
                       (y >= 0 && in.mean.mean.value >= 0 &&
                        (!gs_has_probability_mean(family) || in.mean.complement.value >= 0));
    if (!is_possible || !(in.precision > 0 && in.precision < INFINITY) || !isfinite(y))
        return undefined;
    bool is_count = !distribution->has_dispersion;
    y = is_count ? rint(y * weight) : y;
    gs_tails at = distribution->tails(y, &in);
    if (y == 0 && !gs_has_real_mean(family))
        return (gs_row_tails){below_all, at};
    return (gs_row_tails){is_count ? distribution->tails(y - 1, &in) : at, at};
}

static void find_row(void *context, size_t row, size_t worker) {
    (void)worker;
    const gs_tails_query *q = context;
    q->tails[row] =
        gs_has_cutpoints(q->family) ? class_tails(q, q->y[row], q->eta[row]) : number_tails(q, row);
}

gs_status gs_find_row_tails(const gs_tails_query *query, gs_call *call) {
    return gs_parallel_steps(query->rows, TASK_ROWS, find_row, (void *)query, call);
}
