/* Converts elements from GS_SOURCE to GS_TARGET, by the rules in csrc/array/convert.h.
 *
 * Half needs no extension when it is only loaded and stored, so GS_FROM_HALF and GS_TO_HALF mark
 * it. GS_SATURATE, if set, names the conversion of a floating value to the integer target. */
#include "kernels/math/real.h"
#include "kernels/shape.h"

GS_KERNEL void cast(global const GS_SOURCE *restrict source, ulong count,
                    global GS_TARGET *restrict target) {
    for (ulong i = get_global_id(0); i < count; i += get_global_size(0)) {
#if GS_FROM_HALF
        float value = vload_half(i, source);
#else
        GS_SOURCE value = source[i];
#endif
#if GS_TO_HALF
        vstore_half_rte((real)value, i, target);
#elif GS_TO_BOOL
        target[i] = value != 0;
#elif defined(GS_SATURATE)
        target[i] = isnan(value) ? 0 : GS_SATURATE(value);
#else
        target[i] = (GS_TARGET)value;
#endif
    }
}
