/* Short names for the traits (see jobs.h) of a reduction or a scan. They need a pointer named `job`
 * in scope. */
#ifndef GS_KERNELS_FOLD_TRAITS_H
#define GS_KERNELS_FOLD_TRAITS_H

#include "kernels/common/elements.h"
#include "kernels/math/folds.h"

#define FOLD ((gs_fold)GS_READ_TRAIT(*job, GS_TRAIT_FOLD))
#define SKIP_NAN GS_READ_TRAIT(*job, GS_TRAIT_SKIP_NAN)
#define SOURCE GS_READ_TRAIT(*job, GS_TRAIT_SOURCE)
#define TARGET GS_READ_TRAIT(*job, GS_TRAIT_TARGET)

#define NUMBER_BYTES (GS_SINGLE ? 4 : 8)
#define BATCH GS_BATCH(NUMBER_BYTES)

#endif
