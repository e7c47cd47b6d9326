/* Element types. The host and the kernels share this numbering. */
#ifndef GS_KERNELS_DTYPE_H
#define GS_KERNELS_DTYPE_H

typedef enum {
    GS_FLOAT16,
    GS_FLOAT32,
    GS_FLOAT64,
    GS_INT32,
    GS_INT64,
    GS_BOOL, /* a byte that is 0 or 1 */
    /* The types below are accepted as input from the host, but no device array has them. */
    GS_INT8,
    GS_INT16,
    GS_UINT8,
    GS_UINT16,
    GS_UINT32,
    GS_UINT64,
    GS_DTYPE_COUNT,
    GS_NO_DTYPE = GS_DTYPE_COUNT
} gs_dtype;

#endif
