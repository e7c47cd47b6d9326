/* The table of element types, and their promotion. */
#include "array/dtype.h"

#include "base/size.h"

const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT] = {
    [GS_FLOAT16] = {"float16", 'f', 2, "half"},   [GS_FLOAT32] = {"float32", 'f', 4, "single"},
    [GS_FLOAT64] = {"float64", 'f', 8, "double"}, [GS_INT32] = {"int32", 'i', 4, NULL},
    [GS_INT64] = {"int64", 'i', 8, NULL},         [GS_BOOL] = {"bool", 'b', 1, NULL},
    [GS_INT8] = {"int8", 'i', 1, NULL},           [GS_INT16] = {"int16", 'i', 2, NULL},
    [GS_UINT8] = {"uint8", 'u', 1, NULL},         [GS_UINT16] = {"uint16", 'u', 2, NULL},
    [GS_UINT32] = {"uint32", 'u', 4, NULL},       [GS_UINT64] = {"uint64", 'u', 8, NULL},
};

static int kind_rank(gs_dtype dtype) {
    return gs_is_float(dtype) ? 2 : dtype != GS_BOOL;
}

static gs_dtype find_dtype(char kind, size_t size) {
    for (gs_dtype dtype = 0; dtype < GS_DTYPE_COUNT; dtype++)
        if (gs_dtypes[dtype].kind == kind && gs_dtypes[dtype].size == size)
            return dtype;
    return GS_FLOAT64;
}

gs_dtype gs_promote(gs_dtype a, gs_dtype b) {
    if (a == b || b == GS_BOOL)
        return a;
    if (a == GS_BOOL)
        return b;
    const gs_dtype_info *x = &gs_dtypes[a], *y = &gs_dtypes[b];
    if (x->kind == y->kind)
        return x->size > y->size ? a : b;
    /* An integer fits in a float of twice its size, and an unsigned integer in a signed one of
     * twice its size. */
    char kind = kind_rank(a) == kind_rank(b) ? 'i' : 'f';
    return find_dtype(
        kind, gs_max(x->size * (x->kind == kind ? 1 : 2), y->size * (y->kind == kind ? 1 : 2)));
}

gs_dtype gs_promote_weak(gs_dtype strong, gs_dtype weak) {
    return kind_rank(weak) > kind_rank(strong) ? weak : strong;
}

gs_dtype gs_stored_dtype(gs_dtype dtype) {
    return gs_is_stored(dtype) ? dtype : gs_promote(dtype, GS_INT32);
}

bool gs_can_cast(gs_dtype from, gs_dtype to) {
    return kind_rank(from) <= kind_rank(to);
}

gs_compute gs_compute_of(gs_dtype dtype) {
    if (!gs_is_float(dtype))
        return GS_COMPUTE_INTEGER;
    return dtype == GS_FLOAT64 ? GS_COMPUTE_DOUBLE : GS_COMPUTE_SINGLE;
}

gs_dtype gs_compute_dtype(gs_dtype dtype) {
    static const gs_dtype dtypes[] = {[GS_COMPUTE_DOUBLE] = GS_FLOAT64,
                                      [GS_COMPUTE_SINGLE] = GS_FLOAT32,
                                      [GS_COMPUTE_INTEGER] = GS_INT64};
    return dtypes[gs_compute_of(dtype)];
}

gs_status gs_check_dtype(const gs_device *device, gs_dtype dtype, gs_call *call) {
    if (dtype != GS_FLOAT64 || device->has_float64)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_DEVICE,
                   "%s (%s) has no float64; use dtype='single' or dtype='half' there, converting "
                   "the operands to it if need be, or device='cpu'",
                   device->spec, device->name);
}
