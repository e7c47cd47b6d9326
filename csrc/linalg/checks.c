/* Checks that matrices are finite, and scales them by powers of two. */
#include "linalg/checks.h"

#include <math.h>
#include <stdio.h>

gs_matrix_name gs_name_matrix(gs_matrix a, size_t matrix, const char *name) {
    gs_matrix_name result;
    if (a.count > 1)
        snprintf(result.text, sizeof result.text, "matrix %zu of %s", matrix, name);
    else
        snprintf(result.text, sizeof result.text, "%s", name);
    return result;
}

size_t gs_find_non_finite(const gs_workspace *w, const double *values, size_t count) {
    for (size_t i = 0; gs_workspace_ok(w) && i < count; i++)
        if (!isfinite(values[i]))
            return i;
    return count;
}

static void report_non_finite(gs_workspace *w, gs_matrix a, const char *name) {
    size_t row = gs_find_non_finite(w, gs_reduce_columns(w, gs_transposed(a), GS_MAX_ABS), a.rows);
    const double *entries = gs_download(w, gs_rows(a, gs_min(row, a.rows - 1), 1));
    size_t column = gs_min(gs_find_non_finite(w, entries, a.columns), a.columns - 1);
    GS_STOP(w, GS_ERROR_LINALG, "%s holds %s at row %zu, column %zu", name,
            isnan(entries[column]) ? "NaN" : "an infinity", row, column);
}

double *gs_check_finite(gs_workspace *w, gs_matrix a, const char *name) {
    double *max_abs = gs_reduce_matrices(w, a, GS_MAX_ABS);
    size_t matrix = gs_find_non_finite(w, max_abs, a.count);
    if (matrix < a.count)
        report_non_finite(w, gs_matrix_at(a, matrix), gs_name_matrix(a, matrix, name).text);
    return max_abs;
}

void gs_check_finite_triangle(gs_workspace *w, gs_matrix a, gs_arrangement triangle,
                              const char *name) {
    gs_mark mark = gs_mark_of(w);
    gs_check_finite(w, gs_arranged(w, a, triangle), name);
    gs_rewind(w, mark);
}

bool gs_is_finite(gs_workspace *w, gs_matrix a) {
    return gs_find_non_finite(w, gs_reduce_matrices(w, a, GS_MAX_ABS), a.count) == a.count;
}

void gs_check_no_overflow(gs_workspace *w, gs_matrix result) {
    if (!gs_is_finite(w, result))
        GS_STOP(w, GS_ERROR_LINALG, "the result overflows %s; rescale the input%s",
                gs_dtypes[result.dtype].name,
                result.dtype == GS_FLOAT64 ? "" : ", or convert it to a wider type with astype()");
}

double gs_scale_for(const gs_workspace *w, double magnitude) {
    int exponent = 0, max_exponent = w->dtype == GS_FLOAT64 ? 1000 : 120;
    (void)frexp(magnitude, &exponent);
    return ldexp(1, exponent > max_exponent    ? -max_exponent
                    : exponent < -max_exponent ? max_exponent
                                               : -exponent);
}

gs_matrix gs_equilibrate_columns(gs_workspace *w, gs_matrix a) {
    double *scales = gs_reduce_columns(w, a, GS_MAX_ABS);
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count * a.columns; i++)
        scales[i] = gs_scale_for(w, scales[i]);
    gs_matrix device_scales = gs_new_from_host(w, scales, w->dtype, a.count, 1, a.columns);
    gs_elementwise(w, a, a, GS_OP_multiply, device_scales);
    return device_scales;
}

gs_matrix gs_scale_into_range(gs_workspace *w, gs_matrix a, gs_scaling_mode scaling,
                              const char *name) {
    const double limit = w->dtype == GS_FLOAT64 ? 0x1p200 : 0x1p20;
    double *scales = gs_check_finite(w, a, name);
    bool is_needed = false;
    for (size_t i = 0; gs_workspace_ok(w) && i < a.count; i++) {
        scales[i] = gs_scale_for(w, scales[i]);
        is_needed |= scales[i] > limit || scales[i] < 1 / limit;
    }
    if (!is_needed)
        return (gs_matrix){0};
    if (scaling == GS_SCALE_COLUMNS)
        return gs_equilibrate_columns(w, a);
    gs_matrix device_scales = gs_new_from_host(w, scales, w->dtype, a.count, 1, 1);
    gs_elementwise(w, a, a, GS_OP_multiply, device_scales);
    return device_scales;
}

void gs_rescale(gs_workspace *w, gs_matrix result, gs_operation operation, gs_matrix scales) {
    if (!scales.storage)
        return;
    gs_elementwise(w, result, result, operation, scales);
    gs_check_no_overflow(w, result);
}
