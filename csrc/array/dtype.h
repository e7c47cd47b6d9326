/* Element types and NumPy's rules for promoting them. */
#ifndef GS_ARRAY_DTYPE_H
#define GS_ARRAY_DTYPE_H

#include "backend/cpu/simd.h"
#include "backend/device.h"
#include "kernels/common/dtype.h"

typedef struct {
    const char *name;
    char kind; /* NumPy's letter: f, i, u or b */
    size_t size;
    const char *precision; /* "half", "single" or "double"; NULL if not floating */
} gs_dtype_info;

extern const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT];

/* Whether the dtype is storable: whether a device array can have it. */
static inline bool gs_is_stored(gs_dtype dtype) {
    return dtype <= GS_BOOL;
}

static inline bool gs_is_float(gs_dtype dtype) {
    return dtype <= GS_FLOAT64;
}

/* NumPy's promotion: the narrowest type that holds all values of `a` and of `b`, or float64 if none
 * does. */
gs_dtype gs_promote(gs_dtype a, gs_dtype b);

/* Promotes an array's type, `strong`, with a Python scalar's, `weak`. The result is `strong` unless
 * `weak` is of a higher kind. The kinds, in rising order, are bool, integer and float. */
gs_dtype gs_promote_weak(gs_dtype strong, gs_dtype weak);

/* The narrowest storable dtype that holds all values of `dtype`, or comes closest to that. */
gs_dtype gs_stored_dtype(gs_dtype dtype);

/* NumPy's "same_kind" casting: bool casts to anything, and integers to floats, but not the
 * reverse. */
bool gs_can_cast(gs_dtype from, gs_dtype to);

/* The compute type of a storable dtype: float64, float32 or int64, in which arithmetic on its
 * elements is done. These return it as a gs_compute and as a gs_dtype. */
gs_compute gs_compute_of(gs_dtype dtype);
gs_dtype gs_compute_dtype(gs_dtype dtype);

/* Fails if `dtype` is float64 and the device lacks it. The message names the alternatives. */
gs_status gs_check_dtype(const gs_device *device, gs_dtype dtype, gs_call *call);

#endif
