/* How the CPU cuts lines into tasks, for reductions and scans.
 *
 * A tile is one part of each of a batch of lines. The cuts depend on the shape alone, so results
 * have the same bits on any number of threads. */
#ifndef GS_ARRAY_TILES_H
#define GS_ARRAY_TILES_H

#include "array/reduce.h"
#include "array/scan.h"
#include "backend/cpu/threads.h"

/* The most lines in a batch, and the most elements that are converted at once. */
enum { GS_TILE_LINES = 512, GS_TILE_BLOCK = 2048 };

typedef struct {
    size_t line, lines;   /* the batch */
    size_t first, length; /* the part */
    size_t part;
} gs_tile;

typedef struct {
    const gs_folding *folding;
    const gs_reduce_pass *reduce; /* one of these two */
    const gs_scan_pass *scan;
    size_t batch,
        batches; /* lines in a batch; batches in all, or of one outer index if inner > 1 */
    size_t part_length, parts;
    size_t tiles, tiles_per_task;
    void *states; /* of each part of each line, if there are several parts */
} gs_tiling;

gs_tile gs_tile_at(const gs_tiling *tiling, size_t index);

/* Elements of a tile, in rows that lie `pitch` apart. A row is a stretch of one line, or, if
 * inner > 1, one element of each line. */
typedef struct {
    void *data;
    size_t rows, width;
    ptrdiff_t pitch;
} gs_tile_block;

/* The next piece of `tile` that fits a buffer, which starts where `piece` ends. Start with a piece
 * of no lines. False at the end. */
bool gs_next_piece(const gs_lines *lines, gs_tile tile, gs_tile *piece);

/* The piece's elements as `dtype`: where they lie if they can be used there, and else `buffer`.
 * With `reads`, the buffer is filled; without, gs_write_block empties it later. */
gs_tile_block gs_open_block(const gs_array *array, const gs_lines *lines, gs_tile piece,
                            gs_dtype dtype, void *buffer, bool reads);
void gs_write_block(const gs_array *array, const gs_lines *lines, gs_tile piece, gs_dtype dtype,
                    const void *buffer);

/* The loops, for one compute type. */
typedef struct {
    /* Folds a tile. Its states go to the tiling's, or if it has none, their statistics to the
     * target. */
    void (*fold)(const gs_tiling *tiling, gs_tile tile);
    /* Joins each line's states and stores their statistic. */
    void (*join)(const gs_tiling *tiling, gs_tile tile);
} gs_reduce_loops;

typedef struct {
    /* Replaces each state by the join of those before it. */
    void (*carry)(const gs_tiling *tiling, gs_tile tile);
    void (*scan)(const gs_tiling *tiling, gs_tile tile);
} gs_scan_loops;

#endif
