#include "models/car/span.h"

static gs_matrix counted(gs_workspace *w, gs_matrix column, const gs_matrix *mask) {
    if (!mask)
        return column;
    gs_matrix product = gs_new(w, 1, column.rows, 1);
    gs_combine(w, product, column, GS_OP_multiply, *mask);
    return product;
}

static void take_column(gs_workspace *w, gs_span *s, gs_matrix column, const gs_matrix *mask,
                        size_t number, double least) {
    double *coordinates = s->coordinates + number * s->count;
    gs_matrix basis = gs_columns(s->basis, 0, s->rank);
    for (int round = 0; s->rank > 0 && round < 2; round++) {
        gs_matrix along = gs_product_of(w, gs_transposed(basis), counted(w, column, mask));
        gs_subtract_product(w, column, basis, along);
        const double *found = gs_fetch(w, along);
        for (size_t i = 0; gs_workspace_ok(w) && i < s->rank; i++)
            coordinates[i] += found[i];
    }
    const double *length = gs_measure(w, counted(w, column, mask), GS_LENGTH);
    if (!gs_workspace_ok(w))
        return;
    s->lengths[number] = *length;
    if (*length > least) {
        gs_combine(w, gs_columns(s->basis, s->rank, 1), column, GS_OP_divide,
                   gs_send(w, length, GS_FLOAT64, 1, 1, 1));
        coordinates[s->rank] = *length;
        s->kept[s->rank++] = number;
    }
}

gs_span gs_find_span(gs_workspace *w, gs_matrix columns, const gs_matrix *mask,
                     const double *least) {
    size_t count = columns.columns;
    gs_span s = {.count = count,
                 .basis = gs_new(w, 1, columns.rows, count),
                 .kept = gs_new_sizes(w, count),
                 .coordinates = gs_new_doubles(w, count, count),
                 .lengths = gs_new_doubles(w, count, 1)};
    for (size_t j = 0; gs_workspace_ok(w) && j < count; j++) {
        gs_workspace inner = gs_begin_inner(w);
        take_column(&inner, &s, gs_columns(columns, j, 1), mask, j, least[j]);
        gs_end_inner(w, &inner);
    }
    return s;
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
