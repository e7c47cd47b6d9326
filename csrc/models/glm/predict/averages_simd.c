/* The loop of averages.c, compiled for each instruction set. Only its float64 variants are used. */
#include <string.h>

#include "backend/cpu/vector.h"
#include "kernels/math/glm/links.h"
#include "kernels/math/glm/multinomial.h"
#include "models/glm/predict/averages.h"

typedef double lanes __attribute__((vector_size(GS_VECTOR_BYTES)));

enum { CASES = GS_PANEL_CASES, LANES = GS_VECTOR_BYTES / sizeof(double) };

/* Some rows, for one panel. Each array is made of planes, which have `size` numbers: by row, and
 * then by case. */
typedef struct {
    const gs_averages *job;
    size_t first_case, first, rows, size;
    double *eta, *d;       /* a plane for each predictor */
    double *values;        /* for each mean */
    double *by_eta, *by_d; /* the values' derivatives, for each mean and predictor */
    double weights[GS_AVERAGED_ROWS];
    size_t groups[GS_AVERAGED_ROWS];
    double *sums[GS_AVERAGED_ROWS]; /* those of the row's group, or NULL to leave it out */
    double columns[GS_AVERAGED_COLUMNS][GS_AVERAGED_ROWS];
} block;

GS_INLINE void add_scaled(double *target, double scale, const double *source) {
    GS_UNROLL
    for (size_t c = 0; c < CASES; c += LANES) {
        lanes sum, term;
        memcpy(&sum, target + c, sizeof sum);
        memcpy(&term, source + c, sizeof term);
        sum += scale * term;
        memcpy(target + c, &sum, sizeof sum);
    }
}

/* Converts the next few columns, from `first` on, and returns their number. */
static size_t read_columns(block *b, const gs_table *table, size_t first) {
    size_t count = gs_min(GS_AVERAGED_COLUMNS, table->columns - first);
    for (size_t j = 0; j < count; j++)
        gs_convert(gs_run_from(table->runs[first + j], b->first), b->rows, GS_FLOAT64,
                   b->columns[j]);
    return count;
}

static void read_rows(block *b, double *sums) {
    const gs_averages *job = b->job;
    size_t group_size = gs_average_entries(job) * CASES, all_rows = job->z.dense.rows;
    for (size_t i = 0; i < b->rows; i++) {
        b->groups[i] = job->groups ? (size_t)job->groups[b->first + i] : 0;
        b->weights[i] = job->weights ? job->weights[b->first + i] : 1;
        bool counts = b->groups[i] < job->group_count && b->weights[i] != 0;
        b->sums[i] = counts ? sums + b->groups[i] * group_size : NULL;
    }
    for (size_t k = 0; k < job->predictors; k++) {
        const double *lines[CASES];
        for (size_t c = 0; c < CASES; c++)
            lines[c] = job->eta + b->first +
                       ((size_t)job->bases[b->first_case + c] * job->predictors + k) * all_rows;
        double *restrict eta = b->eta + k * b->size;
        for (size_t i = 0, rows = b->rows; i < rows; i++)
            for (size_t c = 0; c < CASES; c++)
                eta[i * CASES + c] = lines[c][i];
    }
}

static void find_change(block *b, size_t predictor) {
    const gs_averages *job = b->job;
    size_t cases = gs_average_panels(job) * CASES, step = job->predictors * cases, rows = b->rows;
    const double *slots = job->b + predictor * cases + b->first_case;
    double *d = b->d + predictor * b->size;
    for (size_t i = 0; i < rows; i++)
        memcpy(d + i * CASES, slots, CASES * sizeof *d);
    for (size_t first = 0; first < job->z.dense.columns; first += GS_AVERAGED_COLUMNS)
        for (size_t j = 0, count = read_columns(b, &job->z.dense, first); j < count; j++)
            for (size_t i = 0; i < rows; i++)
                add_scaled(d + i * CASES, b->columns[j][i], slots + (1 + first + j) * step);
    for (size_t t = 0; t < job->z.term_count; t++) {
        const gs_row_term term = job->z.terms[t];
        for (size_t i = 0; i < rows; i++) {
            gs_entry_range range = gs_row_entries(&term, b->first + i);
            for (size_t k = range.begin; k < range.end; k++) {
                gs_entry e = gs_read_entry(&term, k);
                add_scaled(d + i * CASES, e.value, slots + e.slot * step);
            }
        }
    }
}

/* The inverse link, with its first and second derivatives. */
typedef struct {
    double mean, d1, d2;
} curve;

GS_INLINE curve probability_curve(gs_probability p) {
    double d1 = p.p * p.d1;
    return (curve){p.p, d1, d1 * p.d1 - p.p * p.neg_d2};
}

GS_INLINE curve inverse_link(gs_link link, double eta) {
    if (link == GS_LINK_IDENTITY)
        return (curve){eta, 1, 0};
    if (link == GS_LINK_INVERSE)
        return (curve){1 / eta, -1 / (eta * eta), 2 / (eta * eta * eta)};
    if (link == GS_LINK_LOG) {
        double mean = gs_exp((real)eta);
        return (curve){mean, mean, mean};
    }
    return probability_curve(link == GS_LINK_LOGIT ? gs_logit_probabilities((real)eta).success
                             : link == GS_LINK_PROBIT
                                 ? gs_probit_probabilities((real)eta).success
                                 : gs_cloglog_probabilities((real)eta).success);
}

/* `values` holds the arguments of the inverse link on entry. */
GS_INLINE void evaluate_plane(gs_link link, bool is_slope, size_t count, const double *restrict d,
                              double *restrict values, double *restrict by_eta,
                              double *restrict by_d) {
    for (size_t at = 0; at < count; at++) {
        curve h = inverse_link(link, values[at]);
        values[at] = is_slope ? h.d1 * d[at] : h.mean;
        by_eta[at] = is_slope ? h.d2 * d[at] : h.d1;
        by_d[at] = h.d1;
    }
}

GS_INLINE void evaluate_link(block *b, gs_link link) {
    const gs_averages *job = b->job;
    size_t count = b->rows * CASES, cases = gs_average_panels(job) * CASES;
    for (size_t m = 0; m < job->means; m++) {
        double *values = b->values + m * b->size, *by_eta = b->by_eta + m * b->size,
               *by_d = b->by_d + m * b->size;
        memcpy(values, b->eta, count * sizeof *values);
        for (size_t at = 0; job->cutpoints && at < count; at += CASES)
            add_scaled(values + at, -1, job->cutpoints + m * cases + b->first_case);
        if (job->is_slope)
            evaluate_plane(link, true, count, b->d, values, by_eta, by_d);
        else
            evaluate_plane(link, false, count, b->d, values, by_eta, by_d);
    }
}

/* Class m has the probability p_m and the predictor m - 1. The derivative of p_m by class k's
 * predictor is p_m ([m = k] - p_k), and the slope s_m is the sum of those times d_k. The derivative
 * of s_m is s_m ([m = k] - p_k) - p_m s_k. */
static void evaluate_softmax(block *b, size_t at) {
    size_t classes = b->job->means, predictors = classes - 1, size = b->size;
    double p[GS_GLM_MAX_CLASSES], s[GS_GLM_MAX_CLASSES], mean_d = 0;
    gs_softmax softmax = gs_softmax_start();
    for (size_t k = 0; k < predictors; k++)
        softmax = gs_softmax_add(softmax, (real)b->eta[k * size + at], false);
    for (size_t m = 0; m < classes; m++) {
        p[m] = gs_softmax_probability(softmax, m ? (real)b->eta[(m - 1) * size + at] : 0);
        s[m] = m ? b->d[(m - 1) * size + at] : 0;
        mean_d += p[m] * s[m];
    }
    for (size_t m = 0; m < classes; m++)
        s[m] = p[m] * (s[m] - mean_d);
    for (size_t m = 0; m < classes; m++) {
        b->values[m * size + at] = b->job->is_slope ? s[m] : p[m];
        for (size_t k = 1; b->job->x_slots && k < classes; k++) {
            double excess = (m == k) - p[k];
            size_t place = (m * predictors + k - 1) * size + at;
            b->by_d[place] = p[m] * excess;
            b->by_eta[place] = b->job->is_slope ? s[m] * excess - p[m] * s[k] : p[m] * excess;
        }
    }
}

static void evaluate(block *b) {
    for (size_t k = 0; !b->job->is_slope && k < b->job->predictors; k++)
        for (size_t at = 0; at < b->rows * CASES; at += CASES)
            add_scaled(b->eta + k * b->size + at, 1, b->d + k * b->size + at);
    if (gs_has_class_predictors(b->job->family)) {
        for (size_t at = 0; at < b->rows * CASES; at++)
            evaluate_softmax(b, at);
        return;
    }
    switch (b->job->family->link) {
    case GS_LINK_IDENTITY:
        evaluate_link(b, GS_LINK_IDENTITY);
        break;
    case GS_LINK_INVERSE:
        evaluate_link(b, GS_LINK_INVERSE);
        break;
    case GS_LINK_LOG:
        evaluate_link(b, GS_LINK_LOG);
        break;
    case GS_LINK_LOGIT:
        evaluate_link(b, GS_LINK_LOGIT);
        break;
    case GS_LINK_PROBIT:
        evaluate_link(b, GS_LINK_PROBIT);
        break;
    default:
        evaluate_link(b, GS_LINK_CLOGLOG);
    }
}

/* Adds the weighted rows of some planes to consecutive entries. A run of rows in one group is
 * summed in registers. */
static void add_planes(const block *b, const double *planes, size_t count, size_t entry) {
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < b->rows;) {
            double *sums = b->sums[i], run[CASES] = {0};
            for (; i < b->rows && b->sums[i] == sums; i++)
                add_scaled(run, b->weights[i], planes + k * b->size + i * CASES);
            if (sums)
                add_scaled(sums + (entry + k) * CASES, 1, run);
        }
}

/* Adds one plane, times the columns that were read. Their entries are `step` numbers apart. */
static void add_columns(const block *b, const double *plane, size_t count, size_t start,
                        size_t step) {
    for (size_t i = 0, rows = b->rows; i < rows; i++) {
        double *sums = b->sums[i], weight = b->weights[i], row[CASES];
        memcpy(row, plane + i * CASES, sizeof row);
        for (size_t j = 0; sums && j < count; j++)
            add_scaled(sums + start + j * step, weight * b->columns[j][i], row);
    }
}

static void add_term(const block *b, const double *plane, gs_row_term term, size_t start,
                     size_t step) {
    for (size_t i = 0, rows = b->rows, first = b->first; i < rows; i++) {
        gs_entry_range range = gs_row_entries(&term, first + i);
        for (size_t k = range.begin; b->sums[i] && k < range.end; k++) {
            gs_entry e = gs_read_entry(&term, k);
            add_scaled(b->sums[i] + start + e.slot * step, b->weights[i] * e.value,
                       plane + i * CASES);
        }
    }
}

/* Adds each slot of `rows` times each plane of some derivatives, from `entry` on. */
static void add_derivatives(block *b, const gs_new_rows *rows, const double *planes, size_t entry) {
    size_t count = b->job->means * b->job->predictors, step = count * CASES;
    add_planes(b, planes, count, entry);
    for (size_t first = 0; first < rows->dense.columns; first += GS_AVERAGED_COLUMNS)
        for (size_t k = 0, columns = read_columns(b, &rows->dense, first); k < count; k++)
            add_columns(b, planes + k * b->size, columns, (entry + k) * CASES + (1 + first) * step,
                        step);
    for (size_t t = 0; t < rows->term_count; t++)
        for (size_t k = 0; k < count; k++)
            add_term(b, planes + k * b->size, rows->terms[t], (entry + k) * CASES, step);
}

static void write_row_derivatives(const block *b) {
    const gs_averages *job = b->job;
    size_t count = job->means * job->predictors, cases = gs_min(CASES, job->cases - b->first_case);
    for (size_t k = 0; k < count; k++)
        for (size_t c = 0; c < cases; c++)
            for (size_t i = 0; i < b->rows; i++) {
                size_t line = (b->groups[i] * count + k) * job->cases + b->first_case + c;
                if (b->sums[i])
                    job->row_derivatives[line * job->z.dense.rows + b->first + i] =
                        b->weights[i] * b->by_eta[k * b->size + i * CASES + c];
            }
}

static void add(const gs_averages *job, size_t panel, size_t first, size_t end, double *scratch,
                double *sums) {
    size_t max_rows = gs_average_block_rows(job), planes = job->means * job->predictors;
    block b = {job, panel * CASES, first, .size = max_rows * CASES};
    b.eta = scratch;
    b.d = b.eta + job->predictors * b.size;
    b.values = b.d + job->predictors * b.size;
    b.by_eta = b.values + job->means * b.size;
    b.by_d = b.by_eta + planes * b.size;
    for (; b.first < end; b.first += b.rows) {
        b.rows = gs_min(max_rows, end - b.first);
        read_rows(&b, sums);
        for (size_t k = 0; k < job->predictors; k++)
            find_change(&b, k);
        evaluate(&b);
        add_planes(&b, b.values, job->means, 0);
        if (job->x_slots) {
            add_derivatives(&b, &job->x, b.by_eta, job->means);
            add_derivatives(&b, &job->z, b.by_d, job->means + job->x_slots * planes);
        }
        if (job->row_derivatives)
            write_row_derivatives(&b);
    }
}

const gs_average_loops GS_SIMD_SYMBOL(gs_average_loops) = {add};
