/* Applies a gs_index_map. A work-item takes one item. */
#include "kernels/absorb/index_map.h"

GS_KERNEL void map_indices(gs_index_map map, global const uint *source, global const uint *indices,
                           global uint *target, uint count) {
    if (get_global_id(0) < count)
        gs_map_index(map, source, indices, target, get_global_id(0));
}
