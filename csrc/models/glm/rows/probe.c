/* Generates the probe's noise by hashing each row. */
#include "models/glm/rows/probe.h"

#include <string.h>

#include "models/glm/rows/rows.h"

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static uint64_t absorb(uint64_t hash, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return scramble(hash + bits);
}

/* The hash includes y. Every shard numbers its rows from 0, so shards with the same X would
 * otherwise get the same noise. */
gs_status gs_probe_residuals(const gs_glm *chunk, const gs_query *query, gs_arena *arena,
                             double **residuals, gs_call *call) {
    const gs_row_data *row_data = &chunk->row_data;
    size_t padded = chunk->design.tiles * GS_TILE_ROWS;
    double *values = *residuals = gs_arena_doubles(arena, padded);
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_glm_row_products(chunk, 1, query->standardized, false, values, call));
    uint64_t seed = absorb(scramble(query->probe), chunk->summary.mean_y);
    for (size_t row = 0; row < padded; row++) {
        uint64_t bits =
            absorb(scramble(seed + row_data->first_row + row), row_data->values[GS_DATA_Y][row]);
        double noise = 3.5 * ((double)(bits >> 11) * 0x1p-53 - 0.5);
        values[row] =
            row < chunk->design.rows && gs_is_active_row(row_data, row) ? noise - values[row] : 0;
    }
    return GS_OK;
}
