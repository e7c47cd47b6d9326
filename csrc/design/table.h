/* The user's X, read in place: host columns of any layout and type, or a device array. */
#ifndef GS_DESIGN_TABLE_H
#define GS_DESIGN_TABLE_H

#include "array/array.h"

/* Flags for an inactive row, which is one with no weight or no trials. An active row has no
 * flags. */
enum {
    GS_ROW_INACTIVE = 1,
    GS_ROW_BAD_Y = 2, /* its y is outside the family's support */
    /* Some value could not be stored, and the column's centre is stored instead. */
    GS_ROW_BAD_X = 4,
};

typedef struct {
    size_t rows, columns;
    const char *const *names;     /* of the columns, for messages */
    const size_t *column_numbers; /* NULL, or each column's position in X, for messages */
    const int64_t *row_numbers;   /* NULL, or the number by which the user knows each row */
    const gs_run *runs;           /* one strided column each, unless there is an array */
    const gs_array *array;        /* NULL, or X on a device, contiguous in C order */
    /* NULL, or the index of each row in the runs or the array, ascending. Those of an array must be
     * consecutive within each tile. */
    const int64_t *selected_rows;
    /* NULL, or each row's flags. Flagged rows do not affect the scaling. */
    uint8_t *row_flags;
    /* The runs are a shared mapping of a file, whose pages are dropped once they are read. */
    bool drops_pages;
} gs_table;

/* Consecutive rows of a table, in host memory. */
typedef struct {
    const gs_table *table;
    const char *piece; /* a host copy of these rows, if the table has a device array */
    size_t first, count;
} gs_table_slice;

/* A column of the table, starting at the slice's first row. */
gs_run gs_slice_column(const gs_table_slice *slice, size_t column);

/* The index of one of the slice's rows in a run from gs_slice_column. */
static inline size_t gs_slice_row_index(const gs_table_slice *slice, size_t row) {
    const int64_t *selected_rows = slice->table->selected_rows;
    return selected_rows ? (size_t)(selected_rows[slice->first + row] - selected_rows[slice->first])
                         : row;
}

typedef gs_status gs_slice_visitor(void *context, const gs_table_slice *slice, gs_call *call);

/* Visits a range of rows in order. Every slice but the last is a whole number of tiles. */
gs_status gs_table_visit(const gs_table *table, size_t first, size_t count, gs_slice_visitor *visit,
                         void *context, gs_call *call);

/* The rows that one thread takes from a slice at a time. It is a whole number of tiles. */
size_t gs_table_task_rows(const gs_table *table);

/* The number by which the user knows a row, for messages. */
static inline size_t gs_row_number(const int64_t *row_numbers, size_t row) {
    return row_numbers ? (size_t)row_numbers[row] : row;
}

/* "NaN", "inf" or "-inf". */
const char *gs_name_non_finite(double value);

/* The advice that ends a message about a non-finite value. It may be empty. */
const char *gs_non_finite_advice(double value);

#endif
