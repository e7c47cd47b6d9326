/* Lets one function be the body of a work-group and of a CPU's task. A task is a work-group of one
 * work-item. */
#ifndef GS_KERNELS_COMMON_ITEMS_H
#define GS_KERNELS_COMMON_ITEMS_H

#include "kernels/common/launch.h"
#include "kernels/common/loops.h"
#include "kernels/common/space.h"
#include "kernels/math/real.h"

#ifdef __OPENCL_VERSION__
#define GS_ITEM ((uint32_t)get_local_id(0))
#define GS_ITEMS GS_GROUP_SIZE

/* Room for GS_GROUP_SIZE values. */
typedef local real *gs_item_scratch;

/* Gives every work-item the sum of all their values. Two stages of 16 need only two barriers, and
 * the third frees the scratch. */
GS_INLINE real gs_sum_items(gs_item_scratch scratch, real value) {
    scratch[GS_ITEM] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (GS_ITEM < 16) {
        for (uint k = 16; k < GS_ITEMS; k += 16)
            value += scratch[GS_ITEM + k];
        scratch[GS_ITEM] = value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    real sum = 0;
    for (uint k = 0; k < 16; k++)
        sum += scratch[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

/* Lets each work-item read what the others have written to buffers. */
GS_INLINE void gs_sync_items(void) {
    barrier(CLK_GLOBAL_MEM_FENCE);
}

#define GS_ITEM_LOOP
#else
#define GS_ITEM 0
#define GS_ITEMS 1

typedef const void *gs_item_scratch;

GS_INLINE real gs_sum_items(gs_item_scratch scratch, real value) {
    (void)scratch;
    return value;
}

GS_INLINE void gs_sync_items(void) {}

/* Marks a loop in which no iteration reads what another writes. */
#define GS_ITEM_LOOP GS_INDEPENDENT
#endif

#endif
