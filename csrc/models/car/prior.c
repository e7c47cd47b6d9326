#include "models/car/prior.h"

#include <math.h>

#include "models/car/roughness.h"

/* A default prior. Its rate is a share of the variance that the data give as a scale. */
typedef struct {
    double shape, share;
} default_prior;

/* These are nearly flat in log sd, down to about the root of the share, and fall very fast below.
 * A larger share rules out weak fields. A smaller one gives so much mass to negligible fields that
 * moderate ones are missed. The benchmark `car-coverage` measures both. */
static const default_prior NOISE = {0.05, 3e-3}, FIELD = {0.05, 7e-4};

/* The likelihood stays level as either of Leroux's precisions goes to 0, so only the shape limits
 * that tail. With the field's shape, rho would pile up at 0 and 1, and the intercept's interval
 * would be a million times too wide. */
static const default_prior LEROUX = {0.3, 2e-3};

static default_prior default_of(const gs_car_data *data, size_t precision) {
    if (precision == 0)
        return NOISE;
    /* The identity's precision follows that of its structure. */
    size_t ratio = precision - 1;
    bool is_leroux = data->is_leroux && (ratio == data->identity || ratio + 1 == data->identity);
    return is_leroux ? LEROUX : FIELD;
}

static void choose_default(gs_workspace *w, gs_car *model, const gs_car_sources *sources) {
    const gs_car_roughness r = gs_car_measure_roughness(w, model, sources);
    if (sqrt(r.squares) <= model->design.flat_length)
        GS_STOP(w, GS_ERROR_VALUE,
                "y does not vary, but for its level and what X explains, so the default prior has "
                "no scale; pass a prior");
    double scale[GS_CAR_MAX_PRECISIONS] = {INFINITY};
    for (size_t j = 0; gs_workspace_ok(w) && j < model->ratios; j++) {
        scale[0] = fmin(scale[0], r.local[j]);
        scale[1 + j] = r.local[j] / r.reach[j];
    }
    for (size_t i = 0; i <= model->ratios; i++) {
        const default_prior chosen = default_of(sources->data, i);
        model->prior_scale[i] = scale[i] * exp(model->log_unit[i]);
        model->prior.shape[i] = model->user_prior.shape[i] = chosen.shape;
        model->prior.rate[i] = chosen.share * scale[i];
        model->user_prior.rate[i] = chosen.share * model->prior_scale[i];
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
