/* The launch configuration, which the host and every kernel share.
 *
 * Portable kernels assume no warp size, no order between work-groups, and at most GS_LOCAL_BYTES of
 * local memory. Code that assumes more about the device is guarded by GS_NVIDIA or GS_ONE_PASS, and
 * has a portable alternative.
 */
#ifndef GS_KERNELS_LAUNCH_H
#define GS_KERNELS_LAUNCH_H

#define GS_GROUP_BITS 8
#define GS_GROUP_SIZE (1 << GS_GROUP_BITS)
#define GS_LOCAL_BYTES 32768

#define GS_KERNEL kernel __attribute__((reqd_work_group_size(GS_GROUP_SIZE, 1, 1)))

#endif
