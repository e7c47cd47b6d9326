/* The density has a point in each lane, and the other passes a mode. The models are in float64
 * only, so there is no float32 variant. */
#include "backend/cpu/vector.h"
#include "models/car/passes/loops.h"

#if GS_SINGLE
const gs_car_loops GS_SIMD_SYMBOL(gs_car) = {{0}};
#else
#include "kernels/math/car_runs.h"

GS_INLINE real *at(const gs_matrix *a, size_t row, size_t column) {
    return (real *)a->storage->buffer.handle + a->offset + row + (ptrdiff_t)column * a->column_step;
}

GS_INLINE gs_lanes gs_lanes_log(gs_lanes x) {
    real lanes[GS_LANES];
    gs_vector_store(lanes, x);
    GS_ROLLED
    for (int lane = 0; lane < GS_LANES; lane++)
        lanes[lane] = gs_log(lanes[lane]);
    return gs_vector_load(lanes);
}

GS_INLINE bool gs_lanes_reach(gs_lanes x, real least) {
    __typeof__(x < least) is_short = x < least;
    int64_t any = 0;
    for (int lane = 0; lane < GS_LANES; lane++)
        any |= is_short[lane];
    return !any;
}

/* Past the end of the table, its last point stands in. */
GS_INLINE gs_lanes load_points(const gs_matrix *table, size_t first, size_t column) {
    real lanes[GS_LANES];
    for (size_t lane = 0; lane < GS_LANES; lane++)
        lanes[lane] = *at(table, gs_min(first + lane, table->rows - 1), column);
    return gs_vector_load(lanes);
}

GS_INLINE void sum_part(const gs_car_pass *pass, gs_car_range points, gs_car_range modes,
                        int ratios, bool with_slopes) {
    const gs_matrix *table = &pass->table;
    for (size_t first = points.first; first < points.end; first += GS_LANES) {
        gs_car_points p = {.noise = load_points(table, first, GS_CAR_NOISE),
                           .field = load_points(table, first, GS_CAR_FIELD)};
        for (int j = 0; j < ratios; j++)
            p.ratio[j] = load_points(table, first, (size_t)GS_CAR_RATIOS + j);
        gs_lanes sums[GS_CAR_MAX_SUMS] = {{0}};
        gs_car_add_modes(sums, &p, at(&pass->spectrum, 0, modes.first),
                         (int)(modes.end - modes.first), ratios, with_slopes);
        for (int i = 0; i < gs_car_sum_count(ratios, with_slopes); i++) {
            gs_lanes sum = sums[i];
            memcpy(at(&pass->target, i * table->rows + first, modes.first / pass->part_modes), &sum,
                   gs_min(GS_LANES, points.end - first) * sizeof(real));
        }
    }
}

GS_INLINE void sum_part_with(const gs_car_pass *pass, gs_car_range points, gs_car_range modes,
                             bool with_slopes) {
    if (pass->spectrum.rows == 2)
        sum_part(pass, points, modes, 1, with_slopes);
    else if (pass->spectrum.rows == 3)
        sum_part(pass, points, modes, 2, with_slopes);
    else
        sum_part(pass, points, modes, 3, with_slopes);
}

static void density(const gs_car_pass *pass, gs_car_range points, gs_car_range modes) {
    if (pass->with_slopes)
        sum_part_with(pass, points, modes, true);
    else
        sum_part_with(pass, points, modes, false);
}

/* A block of modes at one point. */
typedef struct {
    _Alignas(GS_VECTOR_BYTES) real stiffness[GS_CAR_BLOCK];
    real residual[GS_CAR_BLOCK], hidden[GS_CAR_BLOCK];
    size_t count;
    real noise, field;
} block;

GS_INLINE void start_block(block *b, const gs_car_pass *pass, size_t point, gs_car_range modes) {
    const size_t count = b->count = modes.end - modes.first;
    b->noise = *at(&pass->table, point, GS_CAR_NOISE);
    b->field = *at(&pass->table, point, GS_CAR_FIELD);
    /* One loop serves any number of precisions: those that are absent have no weight. */
    const real *values[GS_CAR_MAX_RATIOS];
    real ratios[GS_CAR_MAX_RATIOS];
    for (size_t j = 0; j < GS_CAR_MAX_RATIOS; j++) {
        bool is_there = j < pass->spectrum.columns;
        values[j] = at(&pass->spectrum, modes.first, is_there ? j : 0);
        ratios[j] = is_there ? *at(&pass->table, point, GS_CAR_RATIOS + j) : 0;
    }
    GS_INDEPENDENT
    for (size_t k = 0; k < count; k++)
        b->stiffness[k] =
            ratios[0] * values[0][k] + ratios[1] * values[1][k] + ratios[2] * values[2][k];
}

/* With no columns, one start serves every draw. */
GS_INLINE void start_draw(block *b, const gs_car_pass *pass, size_t draw, gs_car_range modes,
                          bool is_first) {
    start_block(b, pass, draw, modes);
    const size_t rank = pass->columns.columns - 1, count = b->count;
    if (is_first || rank > 0) {
        memcpy(b->residual, at(&pass->columns, modes.first, rank), count * sizeof(real));
        memset(b->hidden, 0, sizeof b->hidden);
    }
    for (size_t i = 0; i < rank; i++) {
        const real *column = at(&pass->columns, modes.first, i);
        const real all = *at(&pass->table, draw, GS_CAR_COEFFICIENTS + i);
        const real hidden = *at(&pass->table, draw, GS_CAR_COEFFICIENTS + rank + i);
        GS_INDEPENDENT
        for (size_t k = 0; k < count; k++) {
            b->residual[k] -= all * column[k];
            b->hidden[k] += hidden * column[k];
        }
    }
}

GS_INLINE gs_car_mode weigh(const block *b, size_t k) {
    return gs_car_weigh(b->noise, b->field, b->stiffness[k]);
}

GS_INLINE real shift_of(const block *b, size_t k) {
    return gs_car_shift(weigh(b, k), b->residual[k], b->hidden[k]);
}

static void weights(const gs_car_pass *pass, gs_car_range points, gs_car_range modes) {
    const bool with_slopes = pass->with_slopes;
    size_t each = with_slopes ? 1 + pass->spectrum.columns : 1;
    for (size_t point = points.first; point < points.end; point++) {
        block b;
        start_block(&b, pass, point, modes);
        real *target = at(&pass->target, modes.first, point * each);
        for (size_t k = 0; k < b.count; k++)
            target[k] = with_slopes ? gs_car_noise_weight(weigh(&b, k)) : weigh(&b, k).e;
        for (size_t j = 0; j + 1 < each; j++) {
            const real ratio = *at(&pass->table, point, GS_CAR_RATIOS + j);
            const real *values = at(&pass->spectrum, modes.first, j);
            target = at(&pass->target, modes.first, point * each + 1 + j);
            for (size_t k = 0; k < b.count; k++)
                target[k] = gs_car_structure_weight(weigh(&b, k), ratio * values[k]);
        }
    }
}

static void moments(const gs_car_pass *pass, gs_car_range draws, gs_car_range modes) {
    real *mean = at(&pass->target, modes.first, 0), *squares = at(&pass->target, modes.first, 1);
    real *variance = at(&pass->target, modes.first, 2);
    block b;
    for (size_t draw = draws.first; draw < draws.end; draw++) {
        start_draw(&b, pass, draw, modes, draw == draws.first);
        const real deviation = *at(&pass->table, draw, GS_CAR_DEVIATION);
        const real share = *at(&pass->table, draw, GS_CAR_SHARE);
        GS_INDEPENDENT
        for (size_t k = 0; k < b.count; k++) {
            gs_car_moments m = gs_car_add_draw((gs_car_moments){mean[k], squares[k], variance[k]},
                                               weigh(&b, k), shift_of(&b, k), deviation, share);
            mean[k] = m.mean;
            squares[k] = m.squares;
            variance[k] = m.variance;
        }
    }
}

GS_INLINE void find_shifts(const block *b, const gs_car_pass *pass, size_t draw, size_t first_mode,
                           real *found) {
    for (size_t k = 0; k < b->count; k++)
        found[k] = shift_of(b, k);
    const real deviation = *at(&pass->table, draw, GS_CAR_DEVIATION);
    if (pass->scatter != GS_CAR_NO_SCATTER)
        for (size_t k = 0; k < b->count; k++)
            found[k] += deviation * gs_car_scatter(weigh(b, k).kept, pass->scatter, pass->seed,
                                                   pass->first_draw + draw, first_mode + k);
}

/* The draws of a mode lie side by side in the target, so a cache line of them is written at once.
 */
static void shifts(const gs_car_pass *pass, gs_car_range draws, gs_car_range modes) {
    enum { LINE = 8 };
    block b;
    for (size_t first = draws.first; first < draws.end; first += LINE) {
        size_t count = gs_min(LINE, draws.end - first);
        real found[LINE][GS_CAR_BLOCK];
        for (size_t i = 0; i < count; i++) {
            start_draw(&b, pass, first + i, modes, first + i == draws.first);
            find_shifts(&b, pass, first + i, modes.first, found[i]);
        }
        for (size_t k = 0; k < modes.end - modes.first; k++) {
            real *line = at(&pass->target, first, modes.first + k);
            GS_UNROLL
            for (size_t i = 0; i < LINE; i++)
                if (i < count)
                    line[i] = found[i][k];
        }
    }
}

const gs_car_loops GS_SIMD_SYMBOL(gs_car) = {{[GS_CAR_DENSITY] = density,
                                              [GS_CAR_WEIGHTS] = weights,
                                              [GS_CAR_MOMENTS] = moments,
                                              [GS_CAR_SHIFTS] = shifts}};
#endif
