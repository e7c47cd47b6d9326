/* Creating a CAR model: y is scaled, the structures are decomposed, and then the design and the
 * prior are set. */
#include "models/car/model.h"

#include <math.h>

#include "models/car/design.h"
#include "models/car/prior.h"
#include "models/car/sparse/setup.h"

gs_status gs_car_count_cells(const gs_car_data *data, size_t *cells, gs_call *call) {
    *cells = 1;
    for (size_t i = 0; i < data->axes; i++) {
        size_t length = data->structures[i].length;
        if (length > GS_CAR_MAX_AXIS_LENGTH)
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "a structure has an axis of %zu areas or steps, and the limit is %d",
                           length, GS_CAR_MAX_AXIS_LENGTH);
        *cells = gs_size_product(*cells, length);
    }
    if (*cells > GS_CAR_MAX_CELLS)
        return GS_FAIL(call, GS_ERROR_VALUE, "the structures have more than the limit of %d cells",
                       GS_CAR_MAX_CELLS);
    if (data->columns > GS_CAR_MAX_COLUMNS)
        return GS_FAIL(call, GS_ERROR_VALUE, "X has %zu columns, and the limit is %d",
                       data->columns, GS_CAR_MAX_COLUMNS);
    return GS_OK;
}

/* Copies y and chooses its unit. Returns the number of gaps. */
static size_t read_outcomes(gs_workspace *w, gs_car *model, const double *y) {
    model->y = gs_car_copy_host(w, model, NULL, model->cells, sizeof *y);
    size_t gaps = 0;
    double largest = 0;
    for (size_t i = 0; gs_workspace_ok(w) && i < model->cells; i++) {
        gaps += isnan(y[i]) != 0;
        model->y[i] = isnan(y[i]) ? 0 : y[i];
        largest = fabs(y[i]) > largest ? fabs(y[i]) : largest;
    }
    model->y_unit = largest > 0 ? ldexp(1, ilogb(largest)) : 1;
    if (gaps == model->cells)
        GS_STOP(w, GS_ERROR_VALUE, "y has no data: every value is missing");
    if (largest > 1e100 || (largest > 0 && largest < 1e-100))
        GS_STOP(w, GS_ERROR_VALUE,
                "the largest magnitude in y is %g, so its precisions would not fit in a float; "
                "rescale it",
                largest);
    return gaps;
}

/* Returns the first axis that is the same walk as axis i, and so can lend it its eigenvectors. */
static size_t find_twin(const gs_car_data *data, size_t i) {
    const gs_car_structure *all = data->structures;
    for (size_t twin = 0; gs_car_is_walk(all[i].kind) && twin < i; twin++)
        if (all[twin].kind == all[i].kind && all[twin].length == all[i].length)
            return twin;
    return i;
}

/* Decomposes each axis. Returns the eigenvalues of every mode, for one field precision after
 * another. */
static double *find_spectrum(gs_workspace *w, gs_car *model, const gs_car_data *data) {
    double mean_eigenvalues[GS_CAR_MAX_FIELD_TAUS] = {0};
    for (size_t i = 0; gs_workspace_ok(w) && i < model->axes; i++) {
        const gs_car_structure *structure = &data->structures[i];
        gs_car_axis *axis = &model->axis[i];
        size_t twin = find_twin(data, i);
        *axis = twin < i ? model->axis[twin] : gs_car_decompose(w, structure);
        gs_car_retain(w, model, axis->vectors);
        axis->values = gs_car_copy_host(w, model, axis->values, structure->length, sizeof(double));
        for (size_t k = 0; gs_workspace_ok(w) && k < structure->length; k++)
            mean_eigenvalues[structure->tau_index] += axis->values[k] / (double)structure->length;
    }
    if (data->is_leroux)
        mean_eigenvalues[data->identity] = 1;
    gs_car_set_units(w, model, mean_eigenvalues);
    size_t cells = model->cells;
    double *spectrum = gs_car_sum_spectra(w, model, data, mean_eigenvalues, SIZE_MAX);
    model->spectrum = gs_car_retain(
        w, model, gs_new_from_host(w, spectrum, GS_FLOAT64, 1, cells, model->field_taus));
    return spectrum;
}

/* Packs a record for each informative mode: z^2, and then the mode's eigenvalues. */
static void make_records(gs_workspace *w, gs_car *model, const double *spectrum,
                         const double *is_informative) {
    size_t size = 1 + model->field_taus, count = 0;
    const double *z = gs_download(w, gs_columns(model->design.columns, model->design.rank, 1));
    double *records = gs_new_doubles(w, model->cells, size);
    for (size_t k = 0; gs_workspace_ok(w) && k < model->cells; k++)
        if (is_informative[k] != 0) {
            double *record = records + count++ * size;
            record[0] = z[k] * z[k];
            for (size_t j = 0; j < model->field_taus; j++)
                record[1 + j] = spectrum[j * model->cells + k];
        }
    model->records =
        gs_car_retain(w, model, gs_new_from_host(w, records, GS_FLOAT64, 1, size, count));
}

static void create_in_eigenbasis(gs_workspace *w, gs_car *model, const gs_car_data *data,
                                 size_t gaps) {
    if (gaps > GS_CAR_MAX_GAPS)
        GS_STOP(w, GS_ERROR_VALUE,
                "y has %zu missing values, and the eigenbasis's limit is %d gaps", gaps,
                GS_CAR_MAX_GAPS);
    if (data->weights)
        GS_STOP(w, GS_ERROR_VALUE, "weights need the sparse method");
    const double *spectrum = find_spectrum(w, model, data);
    double *is_informative = gs_new_doubles(w, model->cells, 1);
    if (!gs_workspace_ok(w))
        return;
    for (size_t i = 0; i < model->field_taus; i++)
        for (size_t k = 0; k < model->cells; k++)
            is_informative[k] = spectrum[i * model->cells + k] > 0 ? 1 : is_informative[k];
    gs_car_mode_counts counts = gs_car_count_spectrum(spectrum, model->field_taus, model->cells);
    if (!data->prior)
        gs_car_set_mean_inverses(&counts, spectrum, model->field_taus, model->cells);
    const gs_car_setup setup = {data,
                                counts,
                                gs_car_measure_modes,
                                gs_car_subtract_fit_of_modes,
                                .gaps = gaps,
                                .spectrum = spectrum,
                                .is_informative = is_informative};
    gs_car_make_design(w, model, &setup);
    if (gs_workspace_ok(w))
        make_records(w, model, spectrum, is_informative);
    if (gs_workspace_ok(w))
        gs_car_set_prior(w, model, &setup);
}

void gs_car_create(gs_workspace *w, gs_car *model, const gs_car_data *data) {
    gs_device *device = w->device;
    GS_DO(w, gs_check_dtype(device, GS_FLOAT64, w->call));
    if (data->is_sparse)
        GS_DO(w, gs_cpu_device(&w->device, w->call));
    *model = (gs_car){.memory = gs_car_workspace(w->device, w->call),
                      .axes = data->axes,
                      .field_taus = data->field_taus,
                      .x_columns = data->columns,
                      .is_leroux = data->is_leroux};
    GS_DO(w, gs_car_count_cells(data, &model->cells, w->call));
    size_t gaps = read_outcomes(w, model, data->y);
    if (data->is_sparse)
        gs_car_create_sparse(w, model, data, device);
    else
        create_in_eigenbasis(w, model, data, gaps);
}

void gs_car_release(gs_car *model) {
    gs_car_release_sparse(model->sparse);
    gs_workspace_end(&model->memory);
}
