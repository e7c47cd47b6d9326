#include "array/dtype.h"

const gs_dtype_info gs_dtypes[GS_DTYPE_COUNT] = {
    [GS_FLOAT16] = {"float16", 'f', 2, "half", "half"},
    [GS_FLOAT32] = {"float32", 'f', 4, "float", "single"},
    [GS_FLOAT64] = {"float64", 'f', 8, "double", "double"},
    [GS_INT32] = {"int32", 'i', 4, "int", NULL},
    [GS_INT64] = {"int64", 'i', 8, "long", NULL},
    [GS_BOOL] = {"bool", 'b', 1, "uchar", NULL},
    [GS_INT8] = {"int8", 'i', 1, NULL, NULL},
    [GS_INT16] = {"int16", 'i', 2, NULL, NULL},
    [GS_UINT8] = {"uint8", 'u', 1, NULL, NULL},
    [GS_UINT16] = {"uint16", 'u', 2, NULL, NULL},
    [GS_UINT32] = {"uint32", 'u', 4, NULL, NULL},
    [GS_UINT64] = {"uint64", 'u', 8, NULL, NULL},
};

gs_status gs_check_dtype(const gs_device *device, gs_dtype dtype, gs_call *call) {
    if (dtype != GS_FLOAT64 || device->has_float64)
        return GS_OK;
    return GS_FAIL(call, GS_ERROR_DEVICE,
                   "%s (%s) has no float64; use dtype='single' or dtype='half' there, or "
                   "device='cpu'",
                   device->spec, device->name);
}
