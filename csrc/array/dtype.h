/* Element types. */
#ifndef GS_ARRAY_DTYPE_H
#define GS_ARRAY_DTYPE_H

#include "backend/cpu/simd.h"
#include "backend/device.h"
#include "kernels/common/dtype.h"

typedef struct {
    const char *name;
    char kind; /* NumPy's letter: f, i, u or b */
    size_t size;
    const char *precision; /* of floating types */
} gs_dtype_info;

extern const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT];

static inline bool gs_is_stored(gs_dtype dtype) {
    return dtype <= GS_BOOL;
}

static inline bool gs_is_float(gs_dtype dtype) {
    return dtype <= GS_FLOAT64;
}

/* NumPy's promotion: the narrowest type that holds both, or float64 if none does. */
gs_dtype gs_promote(gs_dtype a, gs_dtype b);

/* The same for a Python scalar of kind `weak`, which counts only if it is of a higher kind. */
gs_dtype gs_promote_weak(gs_dtype strong, gs_dtype weak);

/* The narrowest stored type that holds a type's values, or comes closest. */
gs_dtype gs_stored_dtype(gs_dtype dtype);

/* NumPy's "same_kind" rule: bool goes to anything, and integers to floats, but not back. */
bool gs_can_cast(gs_dtype from, gs_dtype to);

/* What elements of a stored type are computed in: float64, float32 or int64. */
gs_compute gs_compute_of(gs_dtype dtype);
gs_dtype gs_compute_dtype(gs_dtype dtype);

/* Fails, naming the alternatives, for float64 on a device without it. */
gs_status gs_check_dtype(const gs_device *device, gs_dtype dtype, gs_call *call);

#endif
