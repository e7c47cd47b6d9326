/* Gram-Schmidt with reorthogonalisation, one column at a time. */
#include "models/car/span.h"

static gs_matrix masked(gs_workspace *w, gs_matrix column, const gs_matrix *mask) {
    if (!mask)
        return column;
    gs_matrix product = gs_new(w, 1, column.rows, 1);
    gs_elementwise(w, product, column, GS_OP_multiply, *mask);
    return product;
}

static void add_column(gs_workspace *w, gs_span *span, gs_matrix column, const gs_matrix *mask,
                       size_t index, double min_length) {
    double *coordinates = span->coordinates + index * span->count;
    gs_matrix basis = gs_columns(span->basis, 0, span->rank);
    for (int round = 0; span->rank > 0 && round < 2; round++) {
        gs_matrix projection = gs_product_of(w, gs_transposed(basis), masked(w, column, mask));
        gs_subtract_product(w, column, basis, projection);
        const double *host_projection = gs_download(w, projection);
        for (size_t i = 0; gs_workspace_ok(w) && i < span->rank; i++)
            coordinates[i] += host_projection[i];
    }
    const double *length = gs_reduce_matrices(w, masked(w, column, mask), GS_NORM2);
    if (!gs_workspace_ok(w))
        return;
    span->lengths[index] = *length;
    if (*length > min_length) {
        gs_elementwise(w, gs_columns(span->basis, span->rank, 1), column, GS_OP_divide,
                       gs_new_from_host(w, length, GS_FLOAT64, 1, 1, 1));
        coordinates[span->rank] = *length;
        span->kept[span->rank++] = index;
    }
}

gs_span gs_find_span(gs_workspace *w, gs_matrix columns, const gs_matrix *mask,
                     const double *min_length) {
    size_t count = columns.columns;
    gs_span span = {.count = count,
                    .basis = gs_new(w, 1, columns.rows, count),
                    .kept = gs_new_sizes(w, count),
                    .coordinates = gs_new_doubles(w, count, count),
                    .lengths = gs_new_doubles(w, count, 1)};
    for (size_t j = 0; gs_workspace_ok(w) && j < count; j++) {
        gs_workspace inner = gs_begin_inner(w);
        add_column(&inner, &span, gs_columns(columns, j, 1), mask, j, min_length[j]);
        gs_end_inner(w, &inner);
    }
    return span;
}

bool gs_span_keeps(const gs_span *span, size_t column) {
    for (size_t i = 0; i < span->rank; i++)
        if (span->kept[i] == column)
            return true;
    return false;
}

void gs_span_solve(const gs_span *span, double *coordinates) {
    for (size_t j = span->rank; j-- > 0;) {
        const double *column = span->coordinates + span->kept[j] * span->count;
        coordinates[j] /= column[j];
        for (size_t i = 0; i < j; i++)
            coordinates[i] -= column[i] * coordinates[j];
    }
}
