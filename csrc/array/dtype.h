/* Element types. */
#ifndef GS_ARRAY_DTYPE_H
#define GS_ARRAY_DTYPE_H

#include "backend/device.h"

typedef enum {
    GS_FLOAT16,
    GS_FLOAT32,
    GS_FLOAT64,
    GS_INT32,
    GS_INT64,
    GS_BOOL,
    /* The rest are read from the host, and never stored. */
    GS_INT8,
    GS_INT16,
    GS_UINT8,
    GS_UINT16,
    GS_UINT32,
    GS_UINT64,
    GS_DTYPE_COUNT
} gs_dtype;

typedef struct {
    const char *name;
    char kind; /* NumPy's letter: f, i, u or b */
    size_t size;
    const char *opencl;    /* the type in a kernel, if it can be stored */
    const char *precision; /* of floating types */
} gs_dtype_info;

extern const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT];

/* Fails, naming the alternatives, for float64 on a device without it. */
gs_status gs_check_dtype(const gs_device *device, gs_dtype dtype, gs_call *call);

#endif
