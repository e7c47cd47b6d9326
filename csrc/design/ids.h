/* Coding a column of integer ids by table look-up or by hashing, on all the host's threads. */
#ifndef GS_DESIGN_IDS_H
#define GS_DESIGN_IDS_H

#include <stdint.h>

#include "array/convert.h"
#include "base/arena.h"

/* A column of ids. The functions that take a table need every id to be one of the `span` integers
 * from `first` on, and fail otherwise. */
typedef struct {
    gs_run values; /* of an integer type other than uint64 */
    size_t count;
    int64_t first;
    size_t span;
} gs_ids;

/* Finds the least and the greatest id. There must be at least one. */
gs_status gs_ids_range(const gs_ids *ids, int64_t *least, int64_t *greatest, gs_call *call);

/* Sets occurs[id - first], for each of the `span` ids, to whether some row has it. */
gs_status gs_ids_mark(const gs_ids *ids, uint8_t *occurs, gs_call *call);

/* Sets codes[row] to table[id - first]. Both hold aligned integers of `size` bytes. */
gs_status gs_ids_recode(const gs_ids *ids, const void *table, size_t size, void *codes,
                        gs_call *call);

/* The distinct ids of a column, in a hash table. This is for ids that are far apart. */
typedef struct {
    struct gs_id_slot *slots;
    size_t capacity, count;
} gs_id_set;

/* Finds the distinct ids, which must exceed INT64_MIN. The caller frees `arena` afterwards. */
gs_status gs_ids_collect(const gs_ids *ids, gs_id_set *set, gs_arena *arena, gs_call *call);

/* Writes the `set->count` ids, in an order that may differ from run to run. */
void gs_id_set_list(const gs_id_set *set, int64_t *members);

/* Gives each row its id's position in `members`, which lists the set in any order. */
gs_status gs_ids_rank(const gs_ids *ids, gs_id_set *set, const int64_t *members, int64_t *codes,
                      gs_call *call);

#endif
