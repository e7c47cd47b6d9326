/* Doubly linked lists of vertices, one for each score. */
#ifndef GS_LINALG_SPARSE_SUPERNODAL_BUCKETS_H
#define GS_LINALG_SPARSE_SUPERNODAL_BUCKETS_H

#include "linalg/sparse/supernodal/graph.h"

typedef struct {
    uint32_t *heads, *next, *previous, *scores;
} gs_buckets;

/* The scores may go from 0 to `vertices`. */
static inline gs_buckets gs_new_buckets(gs_arena *arena, size_t vertices) {
    return (gs_buckets){gs_new_indices(arena, vertices + 1), gs_new_indices(arena, vertices),
                        gs_new_indices(arena, vertices), gs_new_indices(arena, vertices)};
}

static inline void gs_put_in_bucket(const gs_buckets *b, uint32_t vertex, uint32_t score) {
    b->scores[vertex] = score;
    b->previous[vertex] = GS_NONE;
    b->next[vertex] = b->heads[score];
    if (b->heads[score] != GS_NONE)
        b->previous[b->heads[score]] = vertex;
    b->heads[score] = vertex;
}

/* Returns the score that the vertex had. */
static inline uint32_t gs_take_from_bucket(const gs_buckets *b, uint32_t vertex) {
    uint32_t score = b->scores[vertex], next = b->next[vertex], previous = b->previous[vertex];
    *(previous == GS_NONE ? &b->heads[score] : &b->next[previous]) = next;
    if (next != GS_NONE)
        b->previous[next] = previous;
    b->scores[vertex] = GS_NONE;
    return score;
}

#endif
