/* The steps follow those of the eigenbasis, and share its design and its default prior. */
#include "models/car/sparse/setup.h"

#include <math.h>
#include <string.h>

#include "linalg/host/dense.h"
#include "linalg/sparse/room.h"
#include "models/car/design.h"
#include "models/car/null_directions.h"
#include "models/car/prior.h"
#include "models/car/roughness.h"
#include "models/car/sparse/solver.h"
#include "models/car/walks.h"

#define MAX_WEIGHT_RATIO 1e16
/* A cell is *light* if its weight is below this share of the weights' geometric mean. Its noise
 * would swamp the roughness, so the baseline fit and the default prior take it as a gap. It keeps a
 * trace of weight there, in case it alone determines a null direction. */
#define LIGHT_WEIGHT 0.01
#define TRACE_OF_WEIGHT 1e-15
/* A field is negligible if its variances add up to this share of one cell's noise variance. */
#define NEGLIGIBLE_FIELD 1e-5
#define TRIAL_DROP 1e6
#define MAX_ROUNDING 1e-3

enum { TABLES = 10 }; /* the copies of the design that a solver and its model hold */

gs_factor_cost gs_car_factor_cost(gs_workspace *w, const gs_car_data *data) {
    gs_car_precision k = gs_car_precision_of(w, data);
    gs_car_analyse(w, &k, w->device);
    const gs_factor_cost cost = gs_workspace_ok(w) ? gs_cost_of(k.symbolic) : (gs_factor_cost){0};
    gs_symbolic_release(k.symbolic);
    return cost;
}

void gs_car_release_sparse(gs_car_sparse *sparse) {
    if (!sparse)
        return;
    if (sparse->determinant.factored.symbolic != sparse->precision.symbolic)
        gs_symbolic_release(sparse->determinant.factored.symbolic);
    gs_symbolic_release(sparse->precision.symbolic);
}

/* Checks the observed cells' weights, counts those cells, and returns their geometric mean. */
static double check_weights(gs_workspace *w, const gs_car *model, const gs_car_data *data) {
    double logs = 0, smallest = INFINITY, largest = 0;
    for (size_t i = 0; i < model->cells; i++)
        if (!isnan(data->y[i])) {
            double weight = data->weights ? data->weights[i] : 1;
            if (!(weight >= 1e-100 && weight <= 1e100))
                GS_STOP(w, GS_ERROR_VALUE, "a weight is %g, but must be from 1e-100 to 1e100",
                        weight);
            logs += data->weights ? log(weight) : 0, model->sparse->observed++;
            smallest = weight < smallest ? weight : smallest;
            largest = weight > largest ? weight : largest;
        }
    if (largest > MAX_WEIGHT_RATIO * smallest)
        GS_STOP(w, GS_ERROR_VALUE,
                "the weights run from %g to %g, and their ratio may be at most %g; give a weight "
                "of 0 to a value that should have none",
                smallest, largest, MAX_WEIGHT_RATIO);
    return exp(logs / (double)model->sparse->observed);
}

/* The weights' unit is the harmonic mean of those that are not light. It becomes part of the unit
 * of the noise's precision. */
static void read_weights(gs_workspace *w, gs_car *model, const gs_car_data *data) {
    gs_car_sparse *sparse = model->sparse;
    double threshold = LIGHT_WEIGHT * check_weights(w, model, data), count = 0, inverses = 0;
    for (size_t i = 0; data->weights && i < model->cells; i++)
        if (!isnan(data->y[i]) && data->weights[i] >= threshold)
            count++, inverses += 1 / data->weights[i];
    double unit = data->weights ? count / inverses : 1;
    model->log_unit[0] += log(unit);
    sparse->light_weight = threshold / unit;
    sparse->weights = gs_new_doubles(w, model->cells, 1);
    sparse->noise_scales = data->weights ? gs_new_doubles(w, model->cells, 1) : NULL;
    for (size_t i = 0; gs_workspace_ok(w) && i < model->cells; i++) {
        double weight = data->weights ? data->weights[i] / unit : 1;
        sparse->weights[i] = isnan(data->y[i]) ? 0 : weight;
        if (data->weights) {
            sparse->log_weights += isnan(data->y[i]) ? 0 : log(weight);
            sparse->noise_scales[i] = weight > 0 ? 1 / sqrt(weight) : NAN;
        }
    }
}

/* Finds the eigenvalues of each axis that is not factored. */
static void decompose_axes(gs_workspace *w, gs_car *model, const gs_car_data *data) {
    for (size_t i = 0; gs_workspace_ok(w) && i < data->axes; i++) {
        const gs_car_structure *structure = &data->structures[i];
        if (gs_car_is_walk(structure->kind)) {
            model->axis[i].values = gs_new_doubles(w, structure->length, 1);
            GS_DO(w, gs_walk_spectrum(structure->kind == GS_CAR_RW1 ? 1 : 2, structure->length,
                                      model->axis[i].values, NULL, w->call));
        } else if (i != gs_car_factored_axis(data)) {
            model->axis[i] = gs_car_decompose(w, structure);
        }
    }
}

/* Refuses a model whose factor, tables and anchors would not fit in memory together. */
static void check_room(gs_workspace *w, const gs_car *model, size_t factor_entries) {
    static const double anchors[GS_CAR_MAX_PRECISIONS] = {0, 20, 60, 200}; /* their usual number */
    double vectors = 2 * anchors[gs_min(model->field_taus, GS_CAR_MAX_FIELD_TAUS)] +
                     TABLES * (double)(model->x_columns + 2);
    const gs_footprint need = {.host = sizeof(double) *
                                       (vectors * (double)model->cells + (double)factor_entries)};
    GS_DO(w, gs_check_footprint(w->device, need, "order", model->cells, w->call));
}

/* Builds all that does not depend on X or on the values of y, in the model's own memory. */
static void build_system(gs_workspace *w, gs_car *model, const gs_car_data *data, gs_device *device,
                         bool *is_unidentified) {
    gs_car_sparse *sparse = model->sparse;
    check_room(w, model, 0);
    sparse->precision = gs_car_precision_of(w, data);
    if (gs_workspace_ok(w))
        gs_car_set_units(w, model, sparse->precision.unit);
    gs_car_analyse(w, &sparse->precision, device);
    if (gs_workspace_ok(w))
        check_room(w, model, gs_cost_of(sparse->precision.symbolic).factor_entries);
    read_weights(w, model, data);
    decompose_axes(w, model, data);
    sparse->null_space = gs_car_find_null_space(w, model, data, sparse->weights, is_unidentified);
    gs_car_prepare_determinant(w, &sparse->determinant, model, data, &sparse->precision, device);
}

/* --- The design --- */

static gs_car_columns select_columns(gs_workspace *w, const gs_car *model, const gs_car_data *data,
                                     double *is_cell) {
    const gs_car_sparse *sparse = model->sparse;
    size_t rows = model->cells + sparse->null_space.blocks * sparse->null_space.width;
    gs_car_columns c = {.first_x = 1, .outcome = data->columns + 1};
    c.residuals = gs_zeros(w, 1, rows, c.outcome + 1);
    for (size_t j = 0; gs_workspace_ok(w) && j <= c.outcome; j++) {
        double *column = gs_address(gs_columns(c.residuals, j, 1), 0);
        for (size_t cell = 0; cell < model->cells; cell++) {
            column[cell] =
                sparse->weights[cell] > 0 ? gs_car_entry_of(model, data, &c, cell, j) : 0;
            is_cell[cell] = 1;
        }
        gs_car_remove_null(w, &sparse->null_space, sparse->weights, column);
    }
    gs_car_keep_columns(w, model, &c, gs_new_from_host(w, is_cell, GS_FLOAT64, 1, rows, 1));
    return c;
}

static void store_readers(gs_workspace *w, gs_car *model) {
    gs_car_sparse *sparse = model->sparse;
    const gs_car_null_fit *null_fit = &model->null_fit;
    for (size_t j = 0; !model->is_leroux && j < model->x_columns; j++)
        if (gs_car_is_null_direction(model, j))
            sparse->readings = null_fit->span.rank;
    sparse->readers =
        gs_car_copy_host(w, model, NULL, model->cells * sparse->readings, sizeof(double));
    for (size_t i = 0; gs_workspace_ok(w) && i < sparse->readings; i++)
        gs_car_add_null(&sparse->null_space, null_fit->directions + i * null_fit->size,
                        sparse->readers + i, sparse->readings);
}

static void make_design(gs_workspace *w, gs_car *model, const gs_car_data *data) {
    gs_car_sparse *sparse = model->sparse;
    const gs_car_null_space *null = &sparse->null_space;
    double *is_cell = gs_new_doubles(w, model->cells + null->blocks * null->width, 1);
    const gs_car_columns c = select_columns(w, model, data, is_cell);
    gs_car_find_null_directions(w, model, &c, is_cell);
    if (!gs_workspace_ok(w))
        return;
    size_t rank = c.span.rank;
    gs_car_store_design(w, model, &c, gs_identity(w, 1, rank, rank));
    sparse->x = gs_car_copy_host(w, model, NULL, model->cells * rank, sizeof(double));
    for (size_t cell = 0; gs_workspace_ok(w) && cell < model->cells; cell++)
        for (size_t i = 0; i < rank; i++)
            sparse->x[cell * rank + i] = gs_car_entry_of(model, data, &c, cell, c.span.kept[i]);
    if (gs_workspace_ok(w))
        store_readers(w, model);
    model->kept_width = rank + sparse->readings;
    gs_car_set_residual_df(w, model, sparse->observed + null->pin_count,
                           null->blocks * null->width + rank);
}

/* --- The baseline fit --- */

static double *z_of(const gs_car *model) {
    return gs_address(gs_columns(model->design.columns, model->design.rank, 1), 0);
}

typedef struct {
    gs_car_solver solver;
    double *filled; /* z, with the field's values in the light cells */
} baseline;

static void measure(gs_workspace *w, const gs_car *model, const gs_car_setup *setup,
                    double *forms) {
    const double *z = ((const baseline *)setup->context)->filled;
    double *product = gs_new_doubles(w, model->cells, 1);
    gs_car_cross_product(w, model->cells, z, 1, z, 1, forms);
    for (size_t j = 0; j < model->field_taus; j++) {
        double tau[GS_CAR_MAX_FIELD_TAUS] = {0};
        tau[j] = 1;
        gs_car_multiply(w, &model->sparse->precision, tau, 1, z, product);
        gs_car_cross_product(w, model->cells, z, 1, product, 1, &forms[1 + j]);
    }
}

/* Each gap takes the field's value, as it does from its indicator in the eigenbasis. */
static void subtract_fit(gs_workspace *w, gs_car *model, const gs_car_setup *setup,
                         const gs_car_point *point) {
    baseline *b = setup->context;
    const double *weights = model->sparse->weights;
    gs_car_solve(w, &b->solver, point, false);
    gs_car_subtract_fit(w, model, b->solver.delta);
    double *z = z_of(model);
    for (size_t cell = 0; gs_workspace_ok(w) && cell < model->cells; cell++) {
        b->filled[cell] =
            weights[cell] < model->sparse->light_weight ? b->solver.psi[cell] : z[cell];
        z[cell] = weights[cell] == 0 ? b->filled[cell] : z[cell];
    }
    gs_car_load_columns(w, &b->solver);
}

/* A precision may be all that determines some gaps or coefficients. Rounding then grows in
 * proportion as it falls below the others, and one trial shows how far it can fall. */
static void limit_drops(gs_workspace *w, gs_car *model, gs_car_solver *s) {
    double drops[GS_CAR_MAX_FIELD_TAUS];
    for (size_t j = 0; j < model->field_taus; j++) {
        gs_car_point point = {{0}};
        point.log_tau[1 + j] = -log(TRIAL_DROP);
        gs_workspace inner = gs_begin_inner(w);
        gs_car_solve(&inner, s, &point, true);
        drops[j] = log(TRIAL_DROP * MAX_ROUNDING / (gs_workspace_ok(&inner) ? s->rounding : 1));
        if (gs_workspace_ok(w) && inner.status == GS_ERROR_LINALG)
            inner.status = GS_OK;
        gs_end_inner(w, &inner);
    }
    for (size_t j = 0; j < model->field_taus; j++)
        model->sparse->max_log_drop[j] = fmax(drops[j], log(TRIAL_DROP * MAX_ROUNDING));
}

static void fit_baseline(gs_workspace *w, gs_car *model, gs_car_setup *setup) {
    const gs_car_sparse *sparse = model->sparse;
    gs_workspace inner = gs_begin_inner(w);
    double *weights = gs_new_doubles(&inner, model->cells, 1);
    for (size_t cell = 0; gs_workspace_ok(&inner) && cell < model->cells; cell++) {
        bool is_light = sparse->weights[cell] > 0 && sparse->weights[cell] < sparse->light_weight;
        weights[cell] = is_light ? TRACE_OF_WEIGHT : sparse->weights[cell];
        setup->light_cells += is_light;
    }
    if (model->design.rank > 0 || sparse->observed - setup->light_cells < model->cells) {
        baseline *b = setup->context;
        b->solver = gs_car_new_solver(&inner, model);
        if (model->field_taus > 1)
            limit_drops(&inner, model, &b->solver);
        b->solver.weights = weights;
        gs_car_subtract_smoothest_fit(&inner, model, setup);
        gs_car_release_solver(&b->solver);
    }
    gs_end_inner(w, &inner);
}

static void set_max_ratios(gs_car *model, const gs_car_mode_counts *counts) {
    double heaviest = 0;
    for (size_t cell = 0; cell < model->cells; cell++)
        heaviest = fmax(heaviest, model->sparse->weights[cell]);
    for (size_t j = 0; j < model->field_taus; j++) {
        model->sparse->max_log_drop[j] = INFINITY;
        model->sparse->max_log_ratio[j] = log(heaviest * (double)counts->penalised[j] *
                                              counts->mean_inverse[j] / NEGLIGIBLE_FIELD);
    }
}

void gs_car_create_sparse(gs_workspace *w, gs_car *model, const gs_car_data *data,
                          gs_device *device) {
    model->sparse = gs_car_copy_host(w, model, NULL, 1, sizeof *model->sparse);
    bool *is_unidentified = gs_new_host(w, model->cells, sizeof(bool));
    if (!gs_workspace_ok(w))
        return;
    model->memory.call = w->call;
    build_system(&model->memory, model, data, device, is_unidentified);
    GS_DO(w, model->memory.status);
    gs_workspace inner = gs_begin_inner(w);
    if (gs_workspace_ok(w))
        make_design(&inner, model, data);
    gs_end_inner(w, &inner);
    if (!gs_workspace_ok(w))
        return;
    memcpy(model->is_unidentified, is_unidentified, model->cells * sizeof(bool));
    baseline b = {.filled =
                      gs_new_grown(w, z_of(model), model->cells, model->cells, sizeof(double))};
    gs_car_setup setup = {data, gs_car_count_modes(&model->sparse->determinant), measure,
                          subtract_fit, .context = &b};
    set_max_ratios(model, &setup.counts);
    fit_baseline(w, model, &setup);
    gs_car_copy_null_rows(w, model);
    if (gs_workspace_ok(w))
        gs_car_set_prior(w, model, &setup);
}
