#include "models/car/prior.h"

#include <math.h>

/* The default's density in log tau is highest where a part of the model has a tenth of the data's
 * local variance. It falls as 1 / sd above that, and very fast below a hundredth. */
#define DEFAULT_SHAPE 0.5
#define DEFAULT_RATE 0.05

/* A structure's local variance is y'Qy / trace Q, which for white noise is its variance. Unlike y's
 * own variance it does not grow with a smooth trend. A field of precision tau Q has a mean variance
 * of reach / tau, where the reach is the mean of 1 / d. */
static void choose_default(gs_workspace *w, gs_car *model, const double *records) {
    size_t size = 1 + model->ratios, count = model->records.columns;
    double squares = 0, local[GS_CAR_MOST_RATIOS] = {0}, reach[GS_CAR_MOST_RATIOS] = {0};
    double largest = 0, smallest = INFINITY;
    for (size_t k = 0; k < count; k++)
        squares += records[k * size];
    if (sqrt(squares) <= model->design.flat_length)
        GS_STOP(w, GS_ERROR_VALUE,
                "y does not vary, but for its level and what X explains, so the default prior has "
                "no scale; pass a prior");
    for (size_t j = 0; j < model->ratios; j++) {
        double energy = 0, trace = 0, inverses = 0, terms = 0;
        for (size_t k = 0; k < count; k++) {
            double d = records[k * size + 1 + j];
            energy += d * records[k * size];
            trace += d;
            inverses += d > 0 ? 1 / d : 0;
            terms += d > 0;
        }
        /* X may have absorbed every mode of a structure. */
        local[j] = (terms > 0 ? energy / trace * (double)count : squares) / (double)model->freedom;
        reach[j] = terms > 0 ? inverses / terms : 1;
        largest = fmax(largest, local[j]);
    }
    for (size_t j = 0; j < model->ratios; j++) {
        local[j] = fmax(local[j], 1e-12 * largest); /* y may be constant along an axis */
        smallest = fmin(smallest, local[j]);
        model->prior.rate[1 + j] = DEFAULT_RATE *local[j] / reach[j];
    }
    model->prior.rate[0] = DEFAULT_RATE * smallest;
    for (size_t i = 0; i < size; i++) {
        model->prior.shape[i] = model->user_prior.shape[i] = DEFAULT_SHAPE;
        model->user_prior.rate[i] = model->prior.rate[i] * exp(model->log_unit[i]);
    }
}

void gs_car_set_prior(gs_workspace *w, gs_car *model, const gs_car_prior *given,
                      const double *records) {
    if (given)
        model->prior = model->user_prior = *given;
    else
        choose_default(w, model, records);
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
