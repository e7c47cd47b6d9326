/* How the CPU divides reductions and scans into tasks.
 *
 * Lines (see lines.h) are grouped into batches, and split along their length into chunks. A tile is
 * one chunk of each line in a batch. It is processed in pieces that fit a small buffer, and a block
 * is the elements of one piece in memory. The division does not depend on the number of threads, so
 * neither do the bits of a result.
 */
#ifndef GS_ARRAY_TILES_H
#define GS_ARRAY_TILES_H

#include "array/reduce.h"
#include "array/scan.h"
#include "backend/cpu/threads.h"

/* The maximum number of lines in a batch, and of elements that are converted at once. */
enum { GS_TILE_LINES = 512, GS_TILE_BLOCK = 2048 };

typedef struct {
    size_t line, lines;   /* the first line, and the number of lines */
    size_t first, length; /* the range of elements in each line */
    size_t chunk;
} gs_tile;

typedef struct {
    const gs_fold_plan *fold_plan;
    const gs_reduce_pass *reduce; /* either `reduce` or `scan` is set */
    const gs_scan_pass *scan;
    size_t batch;   /* lines per batch */
    size_t batches; /* the number of batches; per outer index, if gs_lines.inner > 1 */
    size_t chunk_length, chunks;
    size_t tiles, tiles_per_task;
    void *states; /* a state for each chunk of each line, or NULL if there is one chunk */
} gs_tiling;

gs_tile gs_tile_at(const gs_tiling *tiling, size_t index);

/* The elements of a piece, in rows that are `pitch` elements apart. A row is a range of one line.
 * If the lines are interleaved (gs_lines.inner > 1), it is instead one element from each line. */
typedef struct {
    void *data;
    size_t rows, width;
    ptrdiff_t pitch;
} gs_tile_block;

/* Advances `piece` to the next region of `tile` that fits in GS_TILE_BLOCK elements. Start with a
 * zeroed piece. Returns false when the tile is exhausted. */
bool gs_next_piece(const gs_lines *lines, gs_tile tile, gs_tile *piece);

/* Returns the piece's elements as `dtype`: in place if their type and layout allow, and otherwise
 * in `buffer`. If `reads`, the buffer is filled from the array. If not, the caller fills the block,
 * and then calls gs_write_block if the block is in `buffer`. */
gs_tile_block gs_open_block(const gs_array *array, const gs_lines *lines, gs_tile piece,
                            gs_dtype dtype, void *buffer, bool reads);
void gs_write_block(const gs_array *array, const gs_lines *lines, gs_tile piece, gs_dtype dtype,
                    const void *buffer);

/* The SIMD loops for one compute type. */
typedef struct {
    /* Folds a tile. It stores the states in `tiling->states` if that is set, and otherwise stores
     * the statistics in the target. */
    void (*fold)(const gs_tiling *tiling, gs_tile tile);
    /* Merges the chunks' states of each line, and stores the statistic. */
    void (*merge)(const gs_tiling *tiling, gs_tile tile);
} gs_reduce_loops;

typedef struct {
    /* Replaces the state of each chunk by the merged states of the chunks before it. */
    void (*carry)(const gs_tiling *tiling, gs_tile tile);
    void (*scan)(const gs_tiling *tiling, gs_tile tile);
} gs_scan_loops;

#endif
