/* The CPU's loops for the passes of passes.h. Each takes a range of points and a range of modes. */
#ifndef GS_MODELS_CAR_PASSES_LOOPS_H
#define GS_MODELS_CAR_PASSES_LOOPS_H

#include "models/car/passes/passes.h"

/* The most modes in one call of a loop. The density's loop takes a whole chunk instead. */
enum { GS_CAR_TILE = 256 };

typedef struct {
    size_t first, end;
} gs_car_range;

typedef void gs_car_loop(const gs_car_pass *pass, gs_car_range points, gs_car_range modes);

typedef struct {
    gs_car_loop *of_kind[GS_CAR_SHIFTS + 1];
} gs_car_loops;

#endif
