/* The passes over the modes of a CAR model, on either back end. kernels/math/car.h has the
 * formulas.
 *
 * Every matrix has contiguous columns. `table` has a row for each point or draw, and `spectrum` a
 * row for each mode and a column for each structure's precision, unless it says otherwise. */
#ifndef GS_MODELS_CAR_PASSES_PASSES_H
#define GS_MODELS_CAR_PASSES_PASSES_H

#include "kernels/car/job.h"
#include "linalg/linalg.h"

typedef enum {
    /* `spectrum` has a column for each mode, which is its record. The target gets a column for each
     * part of the modes, in which each of the gs_car_sums stands for every point in turn. */
    GS_CAR_DENSITY,
    /* The target has a row for each mode. It gets a column of e for each point, or with slopes, one
     * for each of e's derivatives. */
    GS_CAR_WEIGHTS,
    /* Adds the draws to the target, whose rows are the modes' gs_car_moments. */
    GS_CAR_MOMENTS,
    /* The target gets a row for each draw, of the surface's distance from the data in each mode. */
    GS_CAR_SHIFTS
} gs_car_pass_kind;

typedef struct {
    gs_car_pass_kind kind;
    gs_matrix table, spectrum;
    gs_matrix columns; /* the basis and then z, for the passes over draws */
    gs_matrix target;
    bool with_slopes;
    size_t part_modes;
    gs_car_scatter_kind scatter;
    uint64_t seed, first_draw;
} gs_car_pass;

void gs_car_run_pass(gs_workspace *w, const gs_car_pass *pass);

/* How many modes a part of the density should have on this device. */
size_t gs_car_part_modes(const gs_device *device, size_t points, size_t modes);

/* How many terms one pass may have, so that it leaves time to see an interrupt. */
size_t gs_car_pass_terms(const gs_device *device);

/* How many numbers a temporary should hold: few enough to stay in a CPU's cache, and enough to fill
 * a GPU. */
size_t gs_car_scratch_size(const gs_device *device);

/* --- For the back ends --- */

void gs_car_run_on_cpu(gs_workspace *w, const gs_car_pass *pass);
void gs_car_run_on_opencl(gs_workspace *w, const gs_car_pass *pass);

#endif
