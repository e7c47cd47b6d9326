/* The passes of a CAR model, on either back end. A pass is a loop over the modes, for many points
 * (values of the precisions) or posterior draws at once. It writes to the matrix `target`.
 * kernels/math/car.h has the formulas, and defines e.
 *
 * Every matrix has contiguous columns. `table` has a row for each point or draw, and
 * kernels/car/job.h lists its columns. Except in the density pass, `spectrum` has a row for each
 * mode and a column for each field precision. */
#ifndef GS_MODELS_CAR_PASSES_PASSES_H
#define GS_MODELS_CAR_PASSES_PASSES_H

#include "kernels/car/job.h"
#include "linalg/linalg.h"

typedef enum {
    /* `spectrum` holds the model's `records` (see state.h), with a column for each mode. The target
     * gets a column for each chunk of modes. Sum s of gs_car_sum, for point i, is in row s *
     * table.rows + i. */
    GS_CAR_DENSITY,
    /* The target has a row for each mode. Each point gets one column, of e. With the gradient, it
     * gets instead a column for the derivative of e in each log tau. */
    GS_CAR_WEIGHTS,
    /* Updates the target with the draws. The target has a row of gs_car_moments for each mode. */
    GS_CAR_MOMENTS,
    /* The target gets a row for each draw, with the surface minus y in each mode. */
    GS_CAR_SHIFTS
} gs_car_pass_kind;

typedef struct {
    gs_car_pass_kind kind;
    gs_matrix table, spectrum;
    gs_matrix columns; /* the model's design.columns, for the moments and the shifts */
    gs_matrix target;
    bool with_gradient;
    size_t chunk_modes;
    gs_car_draw_kind draw_kind;
    uint64_t seed, first_draw;
} gs_car_pass;

void gs_car_run_pass(gs_workspace *w, const gs_car_pass *pass);

/* How many modes a chunk of the density pass should have on this device. */
size_t gs_car_chunk_modes(const gs_device *device, size_t points, size_t modes);

/* The most terms (points times modes) in one pass, so that an interrupt is noticed promptly. */
size_t gs_car_pass_terms(const gs_device *device);

/* How many numbers a temporary should hold: few enough to stay in a CPU's cache, and enough to fill
 * a GPU. */
size_t gs_car_scratch_size(const gs_device *device);

/* --- For the back ends --- */

void gs_car_run_on_cpu(gs_workspace *w, const gs_car_pass *pass);
void gs_car_run_on_opencl(gs_workspace *w, const gs_car_pass *pass);

#endif
