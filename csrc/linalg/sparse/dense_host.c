/* A dense Schur complement on the host. The matrices are row-major, so LAPACK sees a lower triangle
 * as an upper one. The border's rows are factored with the rest, but are never pivots. */
#include "linalg/sparse/dense.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/lapack.h"
#include "backend/cpu/threads.h"
#include "linalg/host/dense.h"

enum {
    LAPACK_ORDER = 300,  /* below this, importing LAPACK takes longer than it saves in a fit */
    FACTOR_PANEL = 2048, /* Ctrl-C is noticed between panels */
    INVERSE_PANEL = 96,
    TILE = 16,
};

typedef struct {
    gs_complement common;
    size_t order, rows, step;
    bool uses_lapack;
    double *factor, *inverse;
    double *zeros;              /* the least pivots */
    double *root, *multipliers; /* of one panel of the inverse */
} dense;

static gs_host_block block_of(const dense *a, double *matrix, size_t row, size_t column,
                              size_t count) {
    return (gs_host_block){matrix + row * a->step + column, count, a->step};
}

static gs_status run(gs_routine routine, gs_lapack_arguments arguments, gs_call *call) {
    int64_t info;
    GS_TRY(gs_lapack_run(routine, false, arguments, &info, call));
    return gs_poll(call);
}

/* C += scale A B', or its lower triangle if A is B. */
static gs_status add_product(const dense *a, gs_host_block c, double scale, gs_host_block left,
                             gs_host_block right, size_t length, gs_call *call) {
    if (left.count == 0 || right.count == 0 || length == 0)
        return GS_OK;
    gs_host_product product = {.a = {left.data, left.count, left.step},
                               .b = {right.data, right.count, right.step},
                               .length = length,
                               .scale = scale,
                               .c = c.data,
                               .c_step = c.step,
                               .lower_only = left.data == right.data};
    return a->uses_lapack ? gs_blas_add_product(&product, call)
                          : gs_add_large_product(product, call);
}

/* --- The factor --- */

static void store_row(const gs_complement *self, size_t row, double *entries) {
    const dense *a = (const dense *)self;
    memcpy(a->factor + row * a->step, entries, (row + 1) * sizeof *entries);
    memset(entries, 0, (row + 1) * sizeof *entries);
}

/* A failure leaves 0 or NaN on the diagonal. */
static gs_status factor_panel(const dense *a, gs_host_block top, gs_host_block below,
                              gs_call *call) {
    if (!a->uses_lapack) {
        GS_TRY(gs_factor_block(top, a->zeros, call));
        return gs_solve_block_rows(below, top, call);
    }
    int64_t minor;
    GS_TRY(gs_lapack_run(
        GS_potrf, false,
        (gs_lapack_arguments){{"U", GS_INT(top.count), top.data, GS_INT(top.step)}}, &minor, call));
    if (minor > 0)
        top.data[0] = NAN;
    for (size_t first = 0; minor == 0 && first < below.count; first += FACTOR_PANEL)
        GS_TRY(run(GS_trsm,
                   (gs_lapack_arguments){{"L", "U", "T", "N", GS_INT(top.count),
                                          GS_INT(gs_min(FACTOR_PANEL, below.count - first)),
                                          &(double){1}, top.data, GS_INT(top.step),
                                          below.data + first * below.step, GS_INT(below.step)}},
                   call));
    return GS_OK;
}

static gs_status refactor(gs_complement *self, double *logdet, double *border_gram, gs_call *call) {
    const dense *a = (const dense *)self;
    GS_TRY(gs_form_rows(self, store_row, call));
    *logdet = 0;
    for (size_t first = 0; first < a->order; first += FACTOR_PANEL) {
        size_t width = gs_min(FACTOR_PANEL, a->order - first), end = first + width;
        gs_host_block below = block_of(a, a->factor, end, first, a->rows - end);
        GS_TRY(factor_panel(a, block_of(a, a->factor, first, first, width), below, call));
        for (size_t i = first; i < end; i++)
            *logdet += 2 * log(a->factor[i * a->step + i]);
        if (!isfinite(*logdet))
            return GS_OK;
        GS_TRY(add_product(a, block_of(a, a->factor, end, end, 0), -1, below, below, width, call));
    }
    size_t border = a->rows - a->order;
    for (size_t i = 0; i < border; i++)
        for (size_t j = 0; j <= i; j++)
            border_gram[i * border + j] = -a->factor[(a->order + i) * a->step + a->order + j];
    gs_mirror_lower(border_gram, border);
    return GS_OK;
}

/* --- Solves --- */

static void substitute_forward(const dense *a, size_t width, double *b) {
    for (size_t i = 0; i < a->order; i++) {
        const double *l = a->factor + i * a->step;
        if (width == 1)
            b[i] -= gs_fast_dot(l, b, i);
        for (size_t k = 0; width > 1 && k < i; k++)
            gs_add_multiple(b + i * width, -l[k], b + k * width, width);
        for (size_t j = 0; j < width; j++)
            b[i * width + j] /= l[i];
    }
}

static void substitute_backward(const dense *a, size_t width, double *b) {
    for (size_t i = a->order; i-- > 0;) {
        const double *l = a->factor + i * a->step;
        for (size_t j = 0; j < width; j++)
            b[i * width + j] /= l[i];
        if (width == 1)
            gs_add_multiple(b, -b[i], l, i);
        for (size_t k = 0; width > 1 && k < i; k++)
            gs_add_multiple(b + k * width, -l[k], b + i * width, width);
    }
}

static gs_status substitute(const dense *a, bool is_forward, size_t width, double *b,
                            gs_call *call) {
    if (!a->uses_lapack) {
        (is_forward ? substitute_forward : substitute_backward)(a, width, b);
        return gs_poll(call);
    }
    if (width == 1)
        return run(GS_trsv,
                   (gs_lapack_arguments){{"U", is_forward ? "T" : "N", "N", GS_INT(a->order),
                                          a->factor, GS_INT(a->step), b, GS_INT(1)}},
                   call);
    return run(GS_trsm,
               (gs_lapack_arguments){{"R", "U", is_forward ? "N" : "T", "N", GS_INT(width),
                                      GS_INT(a->order), &(double){1}, a->factor, GS_INT(a->step), b,
                                      GS_INT(width)}},
               call);
}

static gs_status solve(gs_complement *self, bool is_root, size_t width, double *b, gs_call *call) {
    if (!is_root)
        GS_TRY(substitute((const dense *)self, true, width, b, call));
    return substitute((const dense *)self, false, width, b, call);
}

/* --- The inverse --- */

static void clear(gs_host_block block, size_t length) {
    for (size_t i = 0; i < block.count; i++)
        memset(block.data + i * block.step, 0, length * sizeof(double));
}

/* Copies the rows from `first` up to `end`, right of the diagonal, to their mirror images. */
static void mirror_rows(const dense *a, size_t first, size_t end) {
    for (size_t left = first; left < a->rows; left += TILE)
        for (size_t j = left; j < gs_min(left + TILE, a->rows); j++)
            for (size_t i = first; i < gs_min(end, j); i++)
                a->inverse[j * a->step + i] = a->inverse[i * a->step + j];
}

/* Takahashi's recurrence extends the inverse Z22 of the later rows by one panel. With R = L11^-T
 * and Y = R L21', it has Z12 = -Y Z22 and Z11 = R R' - Z12 Y'. That takes as many multiplications
 * as LAPACK's potri, but nearly all are in one product, and the border needs no separate update. */
static gs_status invert_panel(const dense *a, size_t first, size_t width, gs_call *call) {
    size_t end = first + width, later = a->rows - end;
    gs_host_block r = {a->root, width, INVERSE_PANEL}, y = {a->multipliers, width, a->step};
    gs_host_block z11 = block_of(a, a->inverse, first, first, width);
    gs_host_block z12 = block_of(a, a->inverse, first, end, width);
    clear(r, width);
    clear(y, later);
    clear(z11, width + later);
    for (size_t i = 0; i < width; i++)
        r.data[i * r.step + i] = 1;
    GS_TRY(gs_solve_block_rows(r, block_of(a, a->factor, first, first, width), call));
    GS_TRY(add_product(a, y, 1, r, block_of(a, a->factor, end, first, later), width, call));
    GS_TRY(add_product(a, z12, -1, y, block_of(a, a->inverse, end, end, later), later, call));
    GS_TRY(add_product(a, z11, 1, r, r, width, call));
    GS_TRY(add_product(a, z11, -1, z12, y, later, call));
    for (size_t i = 0; i < width; i++)
        for (size_t j = 0; j < i; j++)
            z11.data[j * z11.step + i] = z11.data[i * z11.step + j];
    mirror_rows(a, first, end);
    return GS_OK;
}

static const double *inverse_row(const gs_complement *self, size_t row, double *scratch) {
    (void)scratch;
    const dense *a = (const dense *)self;
    return a->inverse + row * a->step;
}

static gs_status invert(gs_complement *self, const double *border_covariance, gs_call *call) {
    const dense *a = (const dense *)self;
    size_t border = a->rows - a->order;
    gs_host_block corner = block_of(a, a->inverse, a->order, a->order, border);
    clear(corner, border);
    for (size_t i = 0; border_covariance && i < border; i++)
        memcpy(corner.data + i * a->step, border_covariance + i * border, border * sizeof(double));
    for (size_t panel = gs_divide_up(a->order, INVERSE_PANEL); panel-- > 0;) {
        size_t first = panel * INVERSE_PANEL;
        GS_TRY(invert_panel(a, first, gs_min(INVERSE_PANEL, a->order - first), call));
    }
    return gs_gather_inverse(self, inverse_row, call);
}

/* Rows start on cache lines, and an odd number of lines apart, so that they share no cache sets. */
static size_t step_of(size_t rows) {
    return gs_round_up(rows, 16) + 8;
}

gs_footprint gs_host_dense_footprint(const gs_structure *s) {
    double rows = (double)s->trailing.blocks;
    return (gs_footprint){.host = 8 * (2 * rows + INVERSE_PANEL) * rows};
}

gs_status gs_host_dense_new(gs_complement **factor, const gs_elimination *e, gs_arena *arena,
                            gs_call *call) {
    size_t order = e->structure->order, rows = e->structure->trailing.blocks, step = step_of(rows);
    size_t panel = gs_min(order, INVERSE_PANEL);
    if (order >= LAPACK_ORDER || (order && rows >= GS_BLAS_ORDER))
        GS_TRY(gs_request_blas(call));
    dense *a = gs_arena_alloc(arena, 1, sizeof *a);
    GS_TRY(gs_arena_check(arena, call));
    *a = (dense){.common = {refactor, solve, invert, NULL, e},
                 .order = order,
                 .rows = rows,
                 .step = step,
                 .uses_lapack = order >= LAPACK_ORDER && gs_lapack_is_loaded(),
                 .factor = gs_arena_doubles(arena, gs_size_product(rows + 1, step)),
                 .inverse = gs_arena_doubles(arena, gs_size_product(rows + 1, step)),
                 .zeros = gs_arena_doubles(arena, order),
                 .root = gs_arena_doubles(arena, panel * INVERSE_PANEL),
                 .multipliers = gs_arena_doubles(arena, panel * step)};
    *factor = &a->common;
    return gs_arena_check(arena, call);
}
