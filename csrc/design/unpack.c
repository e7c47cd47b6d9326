/* Reads a stored design back to the host. */
#include "design/unpack.h"

#include <math.h>
#include <string.h>

typedef struct {
    const gs_tiled_matrix *x;
    const gs_stored_terms *terms;
    gs_tiles_visitor *visit;
    void *context;
} tile_visit;

static gs_status visit_tiles(const tile_visit *v, gs_stored_tiles tiles, gs_call *call) {
    if (!v->terms)
        return v->visit(v->context, &tiles, call);
    gs_stored_terms terms;
    tiles.terms = &terms;
    gs_status status = gs_download_terms(&terms, v->terms, tiles.first, tiles.count, call);
    if (status == GS_OK)
        status = v->visit(v->context, &tiles, call);
    gs_release_terms(&terms);
    return status;
}

static gs_status visit_piece(void *context, void *piece, size_t offset, size_t bytes,
                             gs_call *call) {
    const tile_visit *v = context;
    size_t size = gs_tile_bytes(v->x);
    return visit_tiles(v, (gs_stored_tiles){v->x, piece, offset / size, bytes / size, NULL}, call);
}

gs_status gs_visit_rows(const gs_tiled_matrix *x, const gs_stored_terms *terms, size_t first,
                        size_t count, gs_tiles_visitor *visit, void *context, gs_call *call) {
    tile_visit v = {x, terms, visit, context};
    size_t size = gs_tile_bytes(x);
    if (size == 0)
        return visit_tiles(&v, (gs_stored_tiles){x, NULL, first, count, NULL}, call);
    gs_stream stream = {first * size, count * size, size, visit_piece, &v};
    return gs_buffer_consume(&x->buffer, &stream, call);
}

/* `values` holds `count` columns of a row, from column `first` on. */
typedef struct {
    size_t first, count;
    double *values;
} row_part;

static void add_level(const gs_terms *terms, size_t level, double value, row_part part) {
    const gs_contrasts *c = &terms->by_level;
    for (size_t k = c->starts[level]; k < c->starts[level + 1]; k++)
        if (c->indices[k] - part.first < part.count)
            part.values[c->indices[k] - part.first] += c->weights[k] * value;
}

/* Adds a row's entries in the terms' columns, without their shifts. */
static void add_terms(const gs_stored_terms *stored, size_t row, row_part part) {
    gs_term_rows z = gs_host_term_rows(stored);
    for (size_t factor = 0; factor < z.factor_count; factor++)
        add_level(stored->terms, z.codes[gs_code_index(z, row, factor)],
                  factor < z.plain_count
                      ? 1
                      : gs_term_value(stored, &stored->values, gs_value_index(z, row, factor)),
                  part);
    if (!z.row_starts)
        return;
    for (size_t k = z.row_starts[row]; k < z.row_starts[row + 1]; k++)
        add_level(stored->terms, z.indices[k], gs_term_value(stored, &stored->sparse_values, k),
                  part);
}

static void read_dense(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                       double *values) {
    if (count == 0)
        return;
    const gs_tiled_matrix *x = tiles->x;
    size_t start = gs_row_start(row - tiles->first * GS_TILE_ROWS, x->columns);
    gs_run run = gs_run_from(gs_packed_run(tiles->data, x->storage), start + first * GS_TILE_ROWS);
    run.stride *= GS_TILE_ROWS;
    gs_convert(run, count, GS_FLOAT64, values);
}

void gs_read_stored(const gs_stored_tiles *tiles, size_t row, size_t first, size_t count,
                    double *values) {
    if (!tiles->terms) {
        read_dense(tiles, row, first, count, values);
        return;
    }
    const gs_terms *terms = tiles->terms->terms;
    for (size_t j = 0; j < count; j++)
        values[j] = 0 - terms->shifts[first + j];
    for (size_t j = 0; j < terms->dense_count; j++)
        if (terms->dense_columns[j] - first < count)
            read_dense(tiles, row, j, 1, values + (terms->dense_columns[j] - first));
    add_terms(tiles->terms, row - tiles->first * GS_TILE_ROWS, (row_part){first, count, values});
}

typedef struct {
    const gs_scaling *scaling;
    size_t first, end;
    double *values;
} unpacking;

static gs_status unpack_tiles(void *context, const gs_stored_tiles *tiles, gs_call *call) {
    const unpacking *u = context;
    size_t columns = tiles->x->columns;
    size_t end = gs_min(u->end, (tiles->first + tiles->count) * GS_TILE_ROWS);
    for (size_t row = gs_max(u->first, tiles->first * GS_TILE_ROWS); row < end; row++) {
        double *values = u->values + (row - u->first) * columns;
        gs_read_stored(tiles, row, 0, columns, values);
        for (size_t j = 0; j < columns; j++) {
            const gs_scaling *column = &u->scaling[j];
            values[j] = (values[j] + column->centre / column->scale) * column->scale;
        }
    }
    return gs_poll(call);
}

gs_status gs_unpack_columns(const gs_tiled_matrix *x, const gs_scaling *scaling, size_t first,
                            size_t count, double *values, gs_call *call) {
    size_t first_tile = first / GS_TILE_ROWS;
    return gs_visit_rows(x, NULL, first_tile,
                         gs_divide_up(first + count, GS_TILE_ROWS) - first_tile, unpack_tiles,
                         &(unpacking){scaling, first, first + count, values}, call);
}

gs_status gs_unpack_terms(const gs_stored_terms *terms, const gs_scaling *scaling, size_t first,
                          size_t count, double *values, gs_call *call) {
    size_t first_tile = first / GS_TILE_ROWS, columns = terms->terms->columns;
    gs_stored_terms host;
    gs_status status = gs_download_terms(
        &host, terms, first_tile, gs_divide_up(first + count, GS_TILE_ROWS) - first_tile, call);
    for (size_t i = 0; status == GS_OK && i < count; i++, values += columns) {
        memset(values, 0, columns * sizeof *values);
        add_terms(&host, first % GS_TILE_ROWS + i, (row_part){0, columns, values});
        for (size_t j = 0; j < columns; j++)
            values[j] *= scaling[j].scale;
        status = gs_poll(call);
    }
    gs_release_terms(&host);
    return status;
}

/* Writes one row of terms in host memory as row `target` of the arrays. */
static void read_term_row(const gs_stored_terms *host, size_t row, bool is_bad, size_t target,
                          const gs_term_arrays *arrays) {
    const gs_terms *terms = host->terms;
    gs_term_rows z = gs_host_term_rows(host);
    for (size_t t = 0; t < z.factor_count; t++) {
        size_t level = z.codes[gs_code_index(z, row, t)];
        arrays[t].levels[target] = is_bad ? -1 : (int32_t)(level - terms->terms[t].first_level);
        if (arrays[t].values)
            arrays[t].values[target] =
                terms->level_scales[level] *
                gs_term_value(host, &host->values, gs_value_index(z, row, t));
    }
    if (!z.row_starts)
        return;
    const gs_term_arrays *sparse = &arrays[z.factor_count];
    int64_t at = sparse->row_starts[target];
    for (size_t k = z.row_starts[row]; k < z.row_starts[row + 1]; k++, at++) {
        sparse->levels[at] = (int32_t)(z.indices[k] - terms->terms[z.factor_count].first_level);
        sparse->values[at] = is_bad ? NAN
                                    : terms->level_scales[z.indices[k]] *
                                          gs_term_value(host, &host->sparse_values, k);
    }
    sparse->row_starts[target + 1] = at;
}

gs_status gs_read_terms(const gs_stored_terms *chunks, size_t count, const uint8_t *row_flags,
                        const gs_term_arrays *arrays, gs_call *call) {
    if (gs_has_sparse_term(chunks->terms))
        arrays[chunks->terms->factor_count].row_starts[0] = 0;
    for (size_t k = 0, target = 0; k < count; k++) {
        gs_stored_terms host;
        gs_status status = gs_download_terms(&host, &chunks[k], 0, chunks[k].tiles, call);
        for (size_t row = 0; status == GS_OK && row < host.rows; row++, target++)
            read_term_row(&host, row, row_flags && row_flags[target] & GS_ROW_BAD_X, target,
                          arrays);
        gs_release_terms(&host);
        GS_TRY(status);
    }
    return GS_OK;
}
