/* With one right-hand side, vectors run down the panel's columns. With several, they run across the
 * right-hand sides, so a row of x is a column of a strip. */
#include "linalg/sparse/supernodal/substitution.h"

#include "backend/cpu/simd.h"

#if GS_SINGLE
const gs_substitution_loops GS_SIMD_SYMBOL(gs_substitution) = {0}; /* always float64 */
#else
#include "linalg/sparse/supernodal/tiles.h"

/* A panel is taken BLOCK columns at a time. The rows below its columns are gathered CHUNK values at
 * a time, unless it has at most NARROW columns. */
enum { BLOCK = 32, CHUNK = 1536, NARROW = 4 };

/* The threads share a panel of MIN_SHARED entries or more, STRIDE columns at a time. */
enum { MIN_SHARED = 1 << 15, STRIDE = 256, ROWS_PER_TASK = 128, COLUMNS_PER_TASK = 16 };

/* A panel, or a part of one. `l` is its triangle, and `l_below` has `below` more rows, which go
 * with the rows `targets` of x. The triangle goes with the rows from `own` on. */
typedef struct {
    const double *l, *l_below;
    size_t width, height, below;
    const uint32_t *targets;
    double *x, *own;
} panel;

GS_INLINE panel panel_of(const gs_substitution *s, const gs_supernode *node) {
    return (panel){s->panels + node->panel,
                   s->panels + node->panel + node->width,
                   node->width,
                   node->height,
                   node->solved_below,
                   s->tree->targets + node->below,
                   s->x,
                   s->x + node->first * s->step};
}

/* --- One right-hand side --- */

/* y -= A x, for A of `rows` by `columns`. */
static void subtract_columns(double *restrict y, const double *a, size_t step, size_t rows,
                             const double *x, size_t columns) {
    size_t j = 0;
    for (; j + 4 <= columns; j += 4, a += 4 * step)
        for (size_t i = 0; i < rows; i++)
            y[i] -= a[i] * x[j] + a[i + step] * x[j + 1] + a[i + 2 * step] * x[j + 2] +
                    a[i + 3 * step] * x[j + 3];
    for (; j < columns; j++, a += step)
        for (size_t i = 0; i < rows; i++)
            y[i] -= a[i] * x[j];
}

GS_INLINE void subtract_some_dots(double *y, const double *a, size_t step, size_t rows,
                                  const double *x, size_t columns) {
    gs_vector sums[4] = {0};
    size_t whole = rows / GS_LANES * GS_LANES;
    for (size_t i = 0; i < whole; i += GS_LANES) {
        GS_UNROLL
        for (size_t j = 0; j < columns; j++)
            sums[j] += gs_vector_load(a + i + j * step) * gs_vector_load(x + i);
    }
    GS_UNROLL
    for (size_t j = 0; j < columns; j++) {
        double sum = gs_vector_sum(sums[j]);
        for (size_t i = whole; i < rows; i++)
            sum += a[i + j * step] * x[i];
        y[j] -= sum;
    }
}

/* y -= A' x */
static void subtract_dots(double *y, const double *a, size_t step, size_t rows, const double *x,
                          size_t columns) {
    size_t j = 0;
    for (; j + 4 <= columns; j += 4)
        subtract_some_dots(y + j, a + j * step, step, rows, x, 4);
    for (; j < columns; j++)
        subtract_some_dots(y + j, a + j * step, step, rows, x, 1);
}

GS_INLINE void forward_triangle(panel p) {
    for (size_t first = 0; first < p.width; first += NARROW) {
        size_t end = gs_min(first + NARROW, p.width);
        for (size_t j = first; j < end; j++) {
            double sum = p.own[j];
            for (size_t k = first; k < j; k++)
                sum -= p.l[j + k * p.height] * p.own[k];
            p.own[j] = sum * (1 / p.l[j + j * p.height]);
        }
        if (end < p.width)
            subtract_columns(p.own + end, p.l + end + first * p.height, p.height, p.width - end,
                             p.own + first, NARROW);
    }
}

GS_INLINE void forward_below(panel p) {
    const double *l = p.l_below;
    if (p.width <= NARROW) {
        for (size_t j = 0; j < p.width; j++)
            for (size_t i = 0; i < p.below; i++)
                p.x[p.targets[i]] -= l[i + j * p.height] * p.own[j];
        return;
    }
    double gathered[CHUNK];
    for (size_t top = 0; top < p.below; top += CHUNK) {
        size_t rows = gs_min(CHUNK, p.below - top);
        for (size_t i = 0; i < rows; i++)
            gathered[i] = p.x[p.targets[top + i]];
        subtract_columns(gathered, l + top, p.height, rows, p.own, p.width);
        for (size_t i = 0; i < rows; i++)
            p.x[p.targets[top + i]] = gathered[i];
    }
}

GS_INLINE void backward_below(panel p) {
    const double *l = p.l_below;
    double gathered[CHUNK];
    for (size_t j = 0; p.width <= NARROW && j < p.width; j++) {
        double sum = p.own[j];
        for (size_t i = 0; i < p.below; i++)
            sum -= l[i + j * p.height] * p.x[p.targets[i]];
        p.own[j] = sum;
    }
    for (size_t top = 0; p.width > NARROW && top < p.below; top += CHUNK) {
        size_t rows = gs_min(CHUNK, p.below - top);
        for (size_t i = 0; i < rows; i++)
            gathered[i] = p.x[p.targets[top + i]];
        subtract_dots(p.own, l + top, p.height, rows, gathered, p.width);
    }
}

GS_INLINE void backward_triangle(panel p) {
    for (size_t end = p.width, first; end > 0; end = first) {
        first = (end - 1) / NARROW * NARROW;
        if (end < p.width)
            subtract_dots(p.own + first, p.l + end + first * p.height, p.height, p.width - end,
                          p.own + end, NARROW);
        for (size_t j = end; j-- > first;) {
            double sum = p.own[j];
            for (size_t i = j + 1; i < end; i++)
                sum -= p.l[i + j * p.height] * p.own[i];
            p.own[j] = sum * (1 / p.l[j + j * p.height]);
        }
    }
}

/* --- Several right-hand sides --- */

GS_INLINE void copy_row(double *target, const double *source, size_t step) {
    for (size_t i = 0; i < step; i += GS_TILE)
        memcpy(target + i, source + i, GS_TILE * sizeof *target);
}

GS_INLINE strip gather_rows(double *gathered, panel p, size_t top, size_t rows, size_t step) {
    for (size_t i = 0; i < rows; i++)
        copy_row(gathered + i * step, p.x + p.targets[top + i] * step, step);
    return (strip){gathered, step, step};
}

static void forward_triangle_of_several(panel p, size_t step) {
    const strip own = {p.own, step, step};
    const scalars transpose = {p.l, p.height, 1};
    for (size_t first = 0; first < p.width; first += BLOCK) {
        size_t end = gs_min(first + BLOCK, p.width);
        divide_by_transpose(from_column(own, first), from_entry(transpose, first, first).data,
                            p.height, end - first);
        if (end < p.width)
            subtract_product(from_column(own, end), from_column(own, first),
                             from_entry(transpose, first, end), end - first, p.width - end);
    }
}

static void forward_below_of_several(panel p, size_t step) {
    const strip own = {p.own, step, step};
    double gathered[CHUNK];
    for (size_t top = 0; top < p.below; top += CHUNK / GS_MAX_SOLVE_STEP) {
        size_t rows = gs_min(CHUNK / GS_MAX_SOLVE_STEP, p.below - top);
        subtract_product(gather_rows(gathered, p, top, rows, step), own,
                         (scalars){p.l_below + top, p.height, 1}, p.width, rows);
        for (size_t i = 0; i < rows; i++)
            copy_row(p.x + p.targets[top + i] * step, gathered + i * step, step);
    }
}

static void backward_below_of_several(panel p, size_t step) {
    const strip own = {p.own, step, step};
    double gathered[CHUNK];
    for (size_t top = 0; top < p.below; top += CHUNK / GS_MAX_SOLVE_STEP) {
        size_t rows = gs_min(CHUNK / GS_MAX_SOLVE_STEP, p.below - top);
        subtract_product(own, gather_rows(gathered, p, top, rows, step),
                         (scalars){p.l_below + top, 1, p.height}, rows, p.width);
    }
}

/* --- Either --- */

GS_INLINE void solve_triangle(panel p, size_t step, bool is_forward) {
    if (step == 1 && is_forward)
        forward_triangle(p);
    else if (step == 1)
        backward_triangle(p);
    else if (is_forward)
        forward_triangle_of_several(p, step);
    else
        divide_by_triangle((strip){p.own, step, step}, p.l, p.height, p.width);
}

GS_INLINE void subtract_below(panel p, size_t step, bool is_forward) {
    if (step == 1 && is_forward)
        forward_below(p);
    else if (step == 1)
        backward_below(p);
    else if (is_forward)
        forward_below_of_several(p, step);
    else
        backward_below_of_several(p, step);
}

/* --- Panels that the threads share --- */

/* The columns from `first` up to `end` of a supernode that has `rows` rows of H. */
typedef struct {
    const gs_substitution *s;
    const gs_supernode *node;
    size_t first, end, rows;
} stride;

static panel part_of(const stride *job, size_t first, size_t end) {
    panel p = panel_of(job->s, job->node);
    p.l += first + first * p.height;
    p.own += first * job->s->step;
    p.width = end - first;
    return p;
}

/* Applies some of the stride's columns, at ROWS_PER_TASK rows from `top` on. */
static void subtract_part(const stride *job, size_t first, size_t end, size_t top,
                          bool is_forward) {
    uint32_t targets[ROWS_PER_TASK];
    panel p = part_of(job, first, end);
    p.l_below = p.l + (top - first);
    p.below = gs_min(ROWS_PER_TASK, job->rows - top);
    p.targets = targets;
    for (size_t i = 0; i < p.below; i++)
        targets[i] = gs_target_of(job->s->tree, job->node, (uint32_t)(top + i));
    subtract_below(p, job->s->step, is_forward);
}

static void forward_rows(void *context, size_t task, size_t worker) {
    (void)worker;
    const stride *job = context;
    subtract_part(job, job->first, job->end, job->end + task * ROWS_PER_TASK, true);
}

static void backward_columns(void *context, size_t task, size_t worker) {
    (void)worker;
    const stride *job = context;
    size_t first = job->first + task * COLUMNS_PER_TASK;
    for (size_t top = job->end; top < job->rows; top += ROWS_PER_TASK)
        subtract_part(job, first, gs_min(first + COLUMNS_PER_TASK, job->end), top, false);
}

static gs_status solve_shared(const gs_substitution *s, const gs_supernode *node, bool is_forward,
                              gs_call *call) {
    size_t strides = gs_divide_up(node->width, STRIDE), rows = node->width + node->solved_below;
    for (size_t k = 0; k < strides; k++) {
        size_t first = (is_forward ? k : strides - 1 - k) * STRIDE;
        stride job = {s, node, first, gs_min(first + STRIDE, node->width), rows};
        if (!is_forward)
            GS_TRY(gs_share(gs_divide_up(job.end - first, COLUMNS_PER_TASK), backward_columns, &job,
                            call));
        solve_triangle(part_of(&job, first, job.end), s->step, is_forward);
        if (is_forward)
            GS_TRY(gs_share(gs_divide_up(rows - job.end, ROWS_PER_TASK), forward_rows, &job, call));
    }
    return GS_OK;
}

/* --- Tasks --- */

GS_INLINE gs_status solve_supernode(const gs_substitution *s, const gs_supernode *node,
                                    bool is_forward, gs_call *call) {
    panel p = panel_of(s, node);
    if (p.width * (p.width + p.below) >= MIN_SHARED)
        return solve_shared(s, node, is_forward, call);
    if (!is_forward)
        subtract_below(p, s->step, false);
    solve_triangle(p, s->step, is_forward);
    if (is_forward)
        subtract_below(p, s->step, true);
    return GS_OK;
}

/* Passes values between a supernode's rows and those that the tasks below it keep for them. */
static void exchange(const gs_substitution *s, const gs_supernode *node, bool is_forward) {
    const gs_supernodes *tree = s->tree;
    for (uint32_t t = node->first_import; t != GS_NONE; t = tree->tasks[t].next_import) {
        const gs_supernode *child = gs_root_of(tree, t);
        for (size_t k = child->below; k < child->below + child->solved_below; k++) {
            double *kept = s->x + tree->targets[k] * s->step;
            double *row = s->x + gs_target_of(tree, node, tree->relative[k]) * s->step;
            for (size_t i = 0; i < s->step; i++)
                if (is_forward)
                    row[i] += kept[i];
                else
                    kept[i] = row[i];
        }
    }
}

static gs_status forward(void *context, size_t task, size_t worker, gs_call *call) {
    (void)worker;
    const gs_substitution s = *(const gs_substitution *)context;
    for (size_t k = s.tree->tasks[task].first; k < s.tree->tasks[task].end; k++) {
        const gs_supernode *node = &s.tree->nodes[k];
        if (node->first_import != GS_NONE)
            exchange(context, node, true);
        GS_TRY(solve_supernode(&s, node, true, call));
    }
    return GS_OK;
}

static gs_status backward(void *context, size_t task, size_t worker, gs_call *call) {
    (void)worker;
    const gs_substitution s = *(const gs_substitution *)context;
    for (size_t k = s.tree->tasks[task].end; k-- > s.tree->tasks[task].first;) {
        const gs_supernode *node = &s.tree->nodes[k];
        gs_prefetch_earlier(s.tree, s.panels, k);
        GS_TRY(solve_supernode(&s, node, false, call));
        if (node->first_import != GS_NONE)
            exchange(context, node, false);
    }
    return GS_OK;
}

const gs_substitution_loops GS_SIMD_SYMBOL(gs_substitution) = {forward, backward};
#endif
