/* The caller's X, read where it lies: host columns of any layout and type, or a device array. */
#ifndef GS_DESIGN_TABLE_H
#define GS_DESIGN_TABLE_H

#include "array/array.h"

/* What is known of a row that does not count. One that counts has no flags. */
enum {
    GS_ROW_INACTIVE = 1,
    GS_ROW_BAD_Y = 2, /* its y is not one that the family allows */
    GS_ROW_BAD_X = 4, /* some column could not be stored, and the centre stands in for it */
};

typedef struct {
    size_t rows, columns;
    const char *const *names;     /* of the columns, for messages */
    const int64_t *row_numbers;   /* what the caller calls each row, or NULL */
    const gs_run *runs;           /* one per column, unless there is an array */
    const gs_array *array;        /* of rows by columns, packed in C order */
    const int64_t *selected_rows; /* NULL, or each row's place in the runs. They rise. */
    uint8_t *row_flags;           /* NULL, or each row's. Flagged rows do not affect the scaling. */
    bool drops_pages;             /* the runs map a file, shared, and a visit lets go of them */
} gs_table;

/* Consecutive rows of a table, in host memory. */
typedef struct {
    const gs_table *table;
    const char *piece; /* of the array */
    size_t first, count;
} gs_table_slice;

/* A column, from the block's first row. */
gs_run gs_slice_column(const gs_table_slice *slice, size_t column);

/* Where one of the block's rows is in such a run. */
static inline size_t gs_slice_row_index(const gs_table_slice *slice, size_t row) {
    const int64_t *selected_rows = slice->table->selected_rows;
    return selected_rows ? (size_t)(selected_rows[slice->first + row] - selected_rows[slice->first])
                         : row;
}

typedef gs_status gs_slice_visitor(void *context, const gs_table_slice *slice, gs_call *call);

/* Visits a range of rows in order. Every block but the last is a whole number of tiles. */
gs_status gs_table_visit(const gs_table *table, size_t first, size_t count, gs_slice_visitor *visit,
                         void *context, gs_call *call);

/* Rows in one task of a pass over a block: a whole number of tiles. */
size_t gs_table_task_rows(const gs_table *table);

/* The number by which the user knows a row, for messages. */
static inline size_t gs_row_number(const int64_t *row_numbers, size_t row) {
    return row_numbers ? (size_t)row_numbers[row] : row;
}

/* "NaN", "inf" or "-inf". */
const char *gs_name_non_finite(double value);

/* How a message about such a value ends. */
const char *gs_non_finite_advice(double value);

#endif
