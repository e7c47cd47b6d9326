/* Finds the diagonal block of a symmetric matrix, and stores the matrix without that block's
 * zeros. */
#include "linalg/host/symmetric.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/threads.h"
#include "base/size.h"
#include "linalg/host/dense.h"

enum {
    WORD = 64,
    MIN_BLOCK_FRACTION = 8, /* a block has at least one row in this many */
    ROWS_PER_TASK = 32,
};

gs_row_split gs_row_split_alloc(gs_arena *arena, size_t size) {
    gs_row_split split = {size, size, gs_arena_alloc_raw(arena, size, sizeof(size_t)),
                          gs_arena_alloc_raw(arena, size, sizeof(size_t))};
    if (split.position)
        gs_make_all_dense(&split);
    return split;
}

void gs_make_all_dense(gs_row_split *split) {
    split->dense_count = split->size;
    for (size_t j = 0; j < split->size; j++)
        split->order[j] = split->position[j] = j;
}

typedef struct {
    size_t row, neighbours;
} vertex;

/* The matrix as a graph, with an edge for each entry that is not 0. */
typedef struct {
    const double *matrix;
    size_t n, words;
    double *bounds;  /* entry (i, j) counts as 0 up to bounds[i] * bounds[j] */
    uint64_t *edges; /* `words` for each row, with a bit for each column */
    vertex *vertices;
} graph;

/* Most runs of a word's length are all zeros, which their bits show quickly. */
static uint64_t edges_of_run(const graph *g, size_t i, size_t first) {
    const double *row = g->matrix + i * g->n;
    size_t end = gs_min(first + WORD, g->n);
    uint64_t any = 0, edges = 0;
    for (size_t j = first; j < end; j++) {
        uint64_t bits;
        memcpy(&bits, row + j, sizeof bits);
        any |= bits;
    }
    for (size_t j = first; any && j < end; j++)
        edges |= (uint64_t) !(fabs(row[j]) <= g->bounds[i] * g->bounds[j]) << (j - first);
    return edges;
}

static void find_edges(void *context, size_t i, size_t worker) {
    (void)worker;
    const graph *g = context;
    size_t neighbours = 0;
    for (size_t word = 0; word < g->words; word++) {
        g->edges[i * g->words + word] = edges_of_run(g, i, word * WORD);
        neighbours += (size_t)__builtin_popcountll(g->edges[i * g->words + word]);
    }
    g->vertices[i] = (vertex){i, neighbours};
}

static int compare_vertices(const void *a, const void *b) {
    const vertex *u = a, *v = b;
    if (u->neighbours != v->neighbours)
        return u->neighbours < v->neighbours ? -1 : 1;
    return u->row < v->row ? -1 : u->row > v->row;
}

/* Takes each row that has no edge to one already taken, starting from the sparsest. */
static void choose_block(gs_row_split *split, const graph *g, uint64_t *neighbours,
                         bool *is_taken) {
    size_t n = g->n, count = 0;
    qsort(g->vertices, n, sizeof *g->vertices, compare_vertices);
    for (const vertex *v = g->vertices; v < g->vertices + n; v++) {
        is_taken[v->row] = !(neighbours[v->row / WORD] >> v->row % WORD & 1);
        count += is_taken[v->row];
        for (size_t word = 0; is_taken[v->row] && word < g->words; word++)
            neighbours[word] |= g->edges[v->row * g->words + word];
    }
    if (count < n / MIN_BLOCK_FRACTION)
        return;
    size_t next[] = {0, split->dense_count = n - count};
    for (size_t j = 0; j < n; j++) {
        split->position[j] = next[is_taken[j]]++;
        split->order[split->position[j]] = j;
    }
}

gs_status gs_split_rows(gs_row_split *split, const double *matrix, double negligible,
                        gs_call *call) {
    size_t n = split->size, words = gs_divide_up(n, WORD);
    gs_make_all_dense(split);
    if (n < GS_MIN_ORDER_FOR_BLOCK)
        return GS_OK;
    gs_arena arena = {0};
    graph g = {matrix,
               n,
               words,
               gs_arena_doubles(&arena, n),
               gs_arena_alloc_raw(&arena, n * words, sizeof(uint64_t)),
               gs_arena_alloc_raw(&arena, n, sizeof(vertex))};
    uint64_t *neighbours = gs_arena_alloc(&arena, words, sizeof *neighbours);
    bool *is_taken = gs_arena_alloc(&arena, n, sizeof *is_taken);
    gs_status status = gs_arena_check(&arena, call);
    for (size_t j = 0; status == GS_OK && negligible > 0 && j < n; j++)
        g.bounds[j] = sqrt(negligible * matrix[j * n + j]);
    if (status == GS_OK)
        status = gs_parallel_steps(n, ROWS_PER_TASK, find_edges, &g, call);
    if (status == GS_OK)
        choose_block(split, &g, neighbours, is_taken);
    gs_arena_free(&arena);
    return status;
}

gs_status gs_symmetric_init(gs_symmetric *copy, const double *matrix, size_t n, gs_arena *arena,
                            gs_call *call) {
    *copy = (gs_symmetric){gs_row_split_alloc(arena, n), gs_arena_doubles(arena, n), NULL};
    GS_TRY(gs_arena_check(arena, call));
    GS_TRY(gs_split_rows(&copy->split, matrix, 0, call));
    copy->dense_rows = gs_arena_alloc_raw(arena, copy->split.dense_count * n, sizeof(double));
    GS_TRY(gs_arena_check(arena, call));
    for (size_t j = 0; j < n; j++)
        copy->diagonal[j] = matrix[j * n + j];
    for (size_t i = 0; i < copy->split.dense_count; i++)
        memcpy(copy->dense_rows + i * n, matrix + copy->split.order[i] * n, n * sizeof *matrix);
    return GS_OK;
}

/* Each dense row also serves as a column, for the block's entries of the product. */
void gs_symmetric_multiply(const gs_symmetric *a, const double *x, double *product) {
    const gs_row_split *split = &a->split;
    size_t n = split->size, k = split->dense_count;
    for (size_t j = 0; j < n; j++)
        product[j] = a->diagonal[j] * x[j];
    for (size_t i = 0; k < n && i < k; i++)
        gs_add_multiple(product, x[split->order[i]], a->dense_rows + i * n, n);
    for (size_t i = 0; i < k; i++)
        product[split->order[i]] = (k < n ? gs_fast_dot : gs_dot)(a->dense_rows + i * n, x, n);
}

void gs_symmetric_add(const gs_symmetric *a, double multiple, double *matrix) {
    const gs_row_split *split = &a->split;
    size_t n = split->size, k = split->dense_count;
    for (size_t i = 0; i < k; i++)
        gs_add_multiple(matrix + split->order[i] * n, multiple, a->dense_rows + i * n, n);
    for (const size_t *j = split->order + k; j < split->order + n; j++) {
        matrix[*j * n + *j] += multiple * a->diagonal[*j];
        for (size_t i = 0; i < k; i++)
            matrix[*j * n + split->order[i]] += multiple * a->dense_rows[i * n + *j];
    }
}

void gs_symmetric_expand(const gs_symmetric *a, double *matrix) {
    memset(matrix, 0, a->split.size * a->split.size * sizeof *matrix);
    gs_symmetric_add(a, 1, matrix);
}
