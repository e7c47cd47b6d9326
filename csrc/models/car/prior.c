#include "models/car/prior.h"

#include <math.h>

#include "models/car/roughness.h"

/* The default's density in log tau is highest where a part of the model has a tenth of the data's
 * local variance. It falls as 1 / sd above that, and very fast below a hundredth. */
#define DEFAULT_SHAPE 0.5
#define DEFAULT_RATE 0.05

static void choose_default(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    const gs_car_roughness r = gs_car_measure_roughness(w, model, sources);
    if (sqrt(r.squares) <= model->design.flat_length)
        GS_STOP(w, GS_ERROR_VALUE,
                "y does not vary, but for its level and what X explains, so the default prior has "
                "no scale; pass a prior");
    double smallest = INFINITY;
    for (size_t j = 0; gs_going(w) && j < model->ratios; j++) {
        smallest = fmin(smallest, r.local[j]);
        model->prior.rate[1 + j] = r.local[j] / r.reach[j] * DEFAULT_RATE;
    }
    model->prior.rate[0] = DEFAULT_RATE * smallest;
    for (size_t i = 0; i <= model->ratios; i++) {
        model->prior.shape[i] = model->user_prior.shape[i] = DEFAULT_SHAPE;
        model->user_prior.rate[i] = model->prior.rate[i] * exp(model->log_unit[i]);
    }
}

void gs_car_set_prior(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    const gs_car_prior *given = sources->data->prior;
    if (given)
        model->prior = model->user_prior = *given;
    else
        choose_default(w, model, sources);
    model->alpha = (double)model->freedom / 2;
    for (size_t i = 0; i <= model->ratios; i++) {
        if (given)
            model->prior.rate[i] *= exp(-model->log_unit[i]);
        double shape = model->prior.shape[i], rate = model->prior.rate[i];
        model->alpha += shape;
        if (!(shape >= 1e-6 && shape <= 1e9))
            GS_STOP(w, GS_ERROR_VALUE, "a prior's shape must be from 1e-6 to 1e9, not %g", shape);
        if (!(rate >= 1e-80 && rate <= 1e80))
            GS_STOP(w, GS_ERROR_VALUE,
                    "a prior's rate of %g is out of all proportion to y, whose squares are near %g",
                    model->user_prior.rate[i], model->y_unit * model->y_unit);
    }
}
