/* Locates tiles, and reads and writes their elements a block at a time. */
#include "array/tiles.h"

#include "base/size.h"

gs_tile gs_tile_at(const gs_tiling *tiling, size_t index) {
    const gs_lines *lines = &tiling->fold_plan->lines;
    size_t chunk = index % tiling->chunks, batch = index / tiling->chunks;
    size_t start = batch % tiling->batches * tiling->batch, first = chunk * tiling->chunk_length;
    size_t available = lines->inner > 1 ? lines->inner : lines->outer;
    return (gs_tile){batch / tiling->batches * lines->inner + start,
                     gs_min(tiling->batch, available - start), first,
                     gs_min(tiling->chunk_length, lines->length - first), chunk};
}

bool gs_next_piece(const gs_lines *lines, gs_tile tile, gs_tile *piece) {
    if (tile.length == 0)
        return false;
    size_t end = tile.first + tile.length;
    if (piece->lines == 0) {
        *piece = tile;
    } else if (piece->first + piece->length < end) {
        piece->first += piece->length;
    } else {
        piece->line += piece->lines;
        piece->first = tile.first;
    }
    size_t remaining_lines = tile.line + tile.lines - piece->line;
    piece->length = gs_min(end - piece->first, GS_TILE_BLOCK / (lines->inner > 1 ? tile.lines : 1));
    piece->lines = lines->inner > 1 ? tile.lines : gs_max(GS_TILE_BLOCK / tile.length, 1);
    piece->lines = gs_min(piece->lines, remaining_lines);
    return remaining_lines > 0;
}

static void to_host_array(const gs_array *array, const gs_lines *lines, gs_tile piece,
                          gs_host_array *host) {
    ptrdiff_t size = (ptrdiff_t)gs_dtypes[array->dtype].size;
    int along = lines->inner == 1;
    host->data = gs_array_address(array, gs_line_start(lines, piece.line) +
                                             (ptrdiff_t)piece.first * lines->stride);
    host->dtype = array->dtype;
    host->swapped = false;
    host->shape.dimensions = 2;
    host->shape.extent[along] = piece.length;
    host->shape.extent[!along] = piece.lines;
    host->stride[along] = lines->stride * size;
    host->stride[!along] = (along ? lines->outer_stride : lines->inner_stride) * size;
}

gs_tile_block gs_open_block(const gs_array *array, const gs_lines *lines, gs_tile piece,
                            gs_dtype dtype, void *buffer, bool reads) {
    gs_host_array host;
    to_host_array(array, lines, piece, &host);
    ptrdiff_t size = (ptrdiff_t)gs_dtypes[dtype].size;
    size_t rows = host.shape.extent[0], width = host.shape.extent[1];
    if (array->dtype == dtype && host.stride[1] == size)
        return (gs_tile_block){(void *)host.data, rows, width, host.stride[0] / size};
    if (reads) {
        gs_host_merge_axes(&host);
        gs_host_read(&host, 0, rows * width, dtype, buffer);
    }
    return (gs_tile_block){buffer, rows, width, (ptrdiff_t)width};
}

void gs_write_block(const gs_array *array, const gs_lines *lines, gs_tile piece, gs_dtype dtype,
                    const void *buffer) {
    gs_host_array host;
    to_host_array(array, lines, piece, &host);
    gs_host_merge_axes(&host);
    gs_host_write(&host, 0, piece.lines * piece.length, dtype, buffer);
}
