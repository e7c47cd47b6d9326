/* Assembles, factors and inverts one front on the host. */
#include "linalg/sparse/supernodal/front.h"

#include "backend/cpu/simd.h"

#if GS_SINGLE
const gs_front_loops GS_SIMD_SYMBOL(gs_front) = {0}; /* fronts are always float64 */
#else
#include "linalg/sparse/supernodal/tiles.h"

/* Columns are eliminated BLOCK at a time. A thread takes BAND rows or columns at a time, and
 * products are summed DEPTH terms at a time, so that a band's operand stays in the first cache. */
enum { BLOCK = 64, BAND = 3 * GS_TILE, DEPTH = 128, MIN_SHARED_BANDS = 6, MIN_SHARED_TERMS = 512 };

/* Works on the rows or columns from `first` up to `end`. */
typedef void band_function(const void *context, size_t first, size_t end);

typedef struct {
    band_function *function;
    const void *context;
    size_t first, end;
} band_job;

static void run_band(void *context, size_t task, size_t worker) {
    (void)worker;
    const band_job *job = context;
    size_t first = job->first + task * BAND;
    job->function(job->context, first, gs_min(first + BAND, job->end));
}

GS_INLINE gs_status for_each_band(band_function *function, const void *context, size_t first,
                                  size_t end, gs_call *call) {
    if (call && end >= first + (size_t)MIN_SHARED_BANDS * BAND)
        return gs_parallel(gs_divide_up(end - first, BAND), run_band,
                           &(band_job){function, context, first, end}, call);
    for (; first < end; first += BAND)
        function(context, first, gs_min(first + BAND, end));
    return GS_OK;
}

GS_INLINE size_t tile_start(size_t row) {
    return row / GS_TILE * GS_TILE;
}

GS_INLINE size_t tile_end(size_t row) {
    return tile_start(row + GS_TILE - 1);
}

GS_INLINE strip strip_of(gs_front f, size_t top, size_t bottom, size_t column) {
    return (strip){gs_front_at(f, top, column), bottom - top, f.step};
}

static void clear_strip(strip c, size_t columns) {
    for (size_t i = 0; i < c.rows; i += GS_LANES)
        for (size_t j = 0; j < columns; j++)
            gs_vector_store(c.data + i + j * c.step, (gs_vector){0});
}

/* --- Assembly --- */

static void clear_columns(const void *context, size_t first, size_t end) {
    const gs_front f = *(const gs_front *)context;
    if (first < BLOCK) {
        memset(gs_front_at(f, 0, first), 0, (end - first) * f.step * sizeof(double));
        return;
    }
    size_t top = first - BAND; /* an update's band reaches this far above the diagonal */
    for (size_t j = first; j < end; j++)
        memset(gs_front_at(f, top, j), 0, (f.step - top) * sizeof(double));
}

static gs_status clear(gs_front f, gs_call *call) {
    return for_each_band(clear_columns, &f, 0, f.height, call);
}

GS_INLINE bool is_consecutive(const uint32_t *relative) {
    return relative[GS_LANES - 1] - relative[0] == GS_LANES - 1;
}

static void add_columns(const void *context, size_t first, size_t end) {
    const gs_front_pair p = *(const gs_front_pair *)context;
    size_t width = p.child.width, below = p.child.height - width;
    for (size_t j = first; j < end; j++) {
        const double *source = gs_front_at(p.child, width, width + j);
        double *target = gs_front_at(p.parent, 0, p.relative[j]);
        size_t i = below;
        for (; i >= j + GS_LANES; i -= GS_LANES) {
            const uint32_t *rows = p.relative + i - GS_LANES;
            const double *terms = source + i - GS_LANES;
            if (is_consecutive(rows)) {
                gs_vector_store(target + *rows,
                                gs_vector_load(target + *rows) + gs_vector_load(terms));
                continue;
            }
            GS_UNROLL
            for (size_t lane = 0; lane < GS_LANES; lane++)
                target[rows[lane]] += terms[lane];
        }
        while (i-- > j)
            target[p.relative[i]] += source[i];
    }
}

static gs_status extend_add(const gs_front_pair *pair, gs_call *call) {
    return for_each_band(add_columns, pair, 0, pair->child.height - pair->child.width, call);
}

static void extract_columns(const void *context, size_t first, size_t end) {
    const gs_front_pair p = *(const gs_front_pair *)context;
    size_t width = p.child.width, below = p.child.height - width;
    for (size_t j = first; j < end; j++) {
        const double *source = gs_front_at(p.parent, 0, p.relative[j]);
        double *target = gs_front_at(p.child, width, width + j);
        size_t i = 0;
        for (; i + GS_LANES <= below; i += GS_LANES) {
            if (is_consecutive(p.relative + i)) {
                gs_vector_store(target + i, gs_vector_load(source + p.relative[i]));
                continue;
            }
            GS_UNROLL
            for (size_t lane = 0; lane < GS_LANES; lane++)
                target[i + lane] = source[p.relative[i + lane]];
        }
        for (; i < below; i++)
            target[i] = source[p.relative[i]];
    }
}

static gs_status extract(const gs_front_pair *pair, gs_call *call) {
    return for_each_band(extract_columns, pair, 0, pair->child.height - pair->child.width, call);
}

/* --- Factorisation --- */

/* The columns from `first` up to `end` of a front, and its rows before `bottom`. */
typedef struct {
    gs_front f;
    size_t first, end, bottom;
    scalars panel; /* only for the inverse */
} block;

/* The transpose of the block's rows from `row` on. */
GS_INLINE scalars transposed_rows(const block *b, size_t row) {
    return (scalars){gs_front_at(b->f, row, b->first), b->f.step, 1};
}

/* Factors the tiles that the block's diagonal crosses. */
static void factor_diagonal(const block *b) {
    const gs_front f = b->f;
    size_t bottom = tile_end(b->end);
    for (size_t j = b->first; j < b->end; j += GS_TILE) {
        size_t width = gs_min(GS_TILE, b->end - j);
        double *corner = gs_front_at(f, j, j);
        subtract_product(strip_of(f, j, bottom, j), strip_of(f, j, bottom, b->first),
                         transposed_rows(b, j), j - b->first, width);
        gs_factor_tiny((gs_front){corner, width, GS_TILE, f.step}, width);
        if (j + GS_TILE < bottom)
            divide_by_transpose(strip_of(f, j + GS_TILE, bottom, j), corner, f.step, width);
    }
}

static void divide_rows(const void *context, size_t top, size_t bottom) {
    const block *b = context;
    divide_by_transpose(strip_of(b->f, top, bottom, b->first),
                        gs_front_at(b->f, b->first, b->first), b->f.step, b->end - b->first);
}

/* The bands count up from the last row, so that the longest start first. */
static void update_rows(const void *context, size_t first, size_t end) {
    const block *b = context;
    size_t top = b->bottom - end, bottom = b->bottom - first;
    subtract_product(strip_of(b->f, top, bottom, b->end), strip_of(b->f, top, bottom, b->first),
                     transposed_rows(b, b->end), b->end - b->first,
                     gs_min(bottom, b->f.height) - b->end);
}

static gs_status factor(gs_front f, gs_call *call) {
    for (size_t first = 0; first < f.width; first += BLOCK) {
        const block b = {f, first, gs_min(first + BLOCK, f.width), .bottom = tile_end(f.height)};
        factor_diagonal(&b);
        GS_TRY(for_each_band(divide_rows, &b, tile_end(b.end), b.bottom, call));
        GS_TRY(for_each_band(update_rows, &b, 0, b.bottom - tile_start(b.end), call));
    }
    return GS_OK;
}

/* --- Takahashi's recurrence, by blocks ---
 *
 * With J for the block's columns and T for the rows below them,
 *
 *     Z[T, J] = -Z[T, T] L[T, J] inverse(L[J, J]),
 *     Z[J, J] L[J, J] = inverse(L[J, J])' - Z[J, T] L[T, J]. */

/* C -= Z[rows, T] L[T, J], for the rows from `top` on. */
static void subtract_trailing(const block *b, strip c, size_t top) {
    for (size_t k = b->end; k < b->bottom; k += DEPTH)
        subtract_product(c, strip_of(b->f, top, top + c.rows, k), from_entry(b->panel, k, b->first),
                         gs_min(DEPTH, b->bottom - k), b->end - b->first);
}

/* Completes some rows of Z[T, J], which hold the terms from below the block's bottom. */
static void finish_rows(const block *b, size_t top, size_t bottom) {
    strip c = strip_of(b->f, top, bottom, b->first);
    subtract_trailing(b, c, top);
    divide_by_triangle(c, from_entry(b->panel, b->first, b->first).data, b->panel.column_step,
                       b->end - b->first);
    for (size_t i = gs_max(top, b->end); i < gs_min(bottom, b->bottom); i++)
        for (size_t j = b->first; j < b->end; j++)
            *gs_front_at(b->f, j, i) = *gs_front_at(b->f, i, j);
}

static void invert_rows(const void *context, size_t top, size_t bottom) {
    const block *b = context;
    clear_strip(strip_of(b->f, top, bottom, b->first), b->end - b->first);
    finish_rows(b, top, bottom);
}

/* Completes Z[J, J] for a block of one tile, or less. If `has_terms`, it holds the terms from below
 * the block's bottom. It works on a copy, as the tile's last rows may belong to T. */
static void finish_corner(const block *b, bool has_terms) {
    size_t width = b->end - b->first;
    double tile[GS_TILE * GS_TILE] = {0};
    for (size_t j = 0; has_terms && j < width; j++)
        memcpy(tile + j * GS_TILE, gs_front_at(b->f, b->first, b->first + j),
               GS_TILE * sizeof *tile);
    subtract_trailing(b, (strip){tile, GS_TILE, GS_TILE}, b->first);
    gs_invert_tiny((gs_front){tile, width, width, GS_TILE},
                   from_entry(b->panel, b->first, b->first).data, b->panel.column_step);
    for (size_t j = 0; j < width; j++)
        for (size_t i = 0; i < width; i++)
            *gs_front_at(b->f, b->first + i, b->first + j) = tile[i + j * GS_TILE];
}

/* Starts one tile's rows of the lower triangle of Z[J, J]. */
static void start_diagonal(void *context, size_t tile, size_t worker) {
    (void)worker;
    block b = *(const block *)context;
    size_t bottom = b.end - tile * GS_TILE, top = bottom - GS_TILE;
    strip c = strip_of(b.f, top, bottom, b.first);
    clear_strip(c, bottom - b.first);
    subtract_product(c, strip_of(b.f, top, bottom, b.end), from_entry(b.panel, b.end, b.first),
                     b.bottom - b.end, bottom - b.first);
}

/* Z[J, J] for a block of whole tiles, by the same recurrence within the block. */
static gs_status invert_diagonal(block *b, gs_call *call) {
    size_t tiles = (b->end - b->first) / GS_TILE;
    GS_TRY(gs_share(tiles, start_diagonal, b, tiles * b->bottom >= MIN_SHARED_TERMS ? call : NULL));
    for (size_t end = b->end; end > b->first; end -= GS_TILE) {
        const block inner = {b->f, end - GS_TILE, end, b->end, b->panel};
        finish_rows(&inner, end, b->end);
        finish_corner(&inner, true);
    }
    return GS_OK;
}

static gs_status invert(gs_front z, const double *panel, gs_call *call) {
    for (size_t end = z.width, first; end > 0; end = first) {
        first = end % GS_TILE ? tile_start(end) : (end - 1) / BLOCK * BLOCK;
        block b = {z, first, end, z.height, {panel, 1, z.height}};
        GS_TRY(for_each_band(invert_rows, &b, tile_start(end), tile_end(z.height), call));
        if (end % GS_TILE)
            finish_corner(&b, false);
        else
            GS_TRY(invert_diagonal(&b, call));
    }
    return GS_OK;
}

const gs_front_loops GS_SIMD_SYMBOL(gs_front) = {clear, extend_add, extract, factor, invert};
#endif
