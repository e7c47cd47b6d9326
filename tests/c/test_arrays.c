/* Runs every array kernel and each of its code paths on small inputs, for the sanitizers and for
 * oclgrind. The elements are small integers, so every result is exact. */
#include <math.h>

#include "array/elementwise.h"
#include "array/indexed.h"
#include "array/reduce.h"
#include "array/scan.h"
#include "array/sequence.h"
#include "array/transfer.h"
#include "array/view.h"
#include "base/size.h"
#include "check.h"

enum { MAX_ELEMENTS = 9000 };

static double element(size_t index) {
    return (double)(index * 7 % 5) - 2;
}

static gs_array make_matrix(gs_device *device, gs_dtype dtype, size_t rows, size_t columns) {
    static int16_t values[MAX_ELEMENTS];
    for (size_t i = 0; i < rows * columns; i++)
        values[i] = (int16_t)element(i);
    const gs_host_array host = {
        (const char *)values, GS_INT16, false, {2, {rows, columns}}, {2 * (ptrdiff_t)columns, 2}};
    gs_array array;
    REQUIRE(gs_array_from_host(&array, device, dtype, &host, &record));
    return array;
}

/* Releases the array, and returns its elements, which are valid until the next call. */
static const double *consume(gs_array *array) {
    static double raw[MAX_ELEMENTS], values[MAX_ELEMENTS];
    REQUIRE(gs_array_download(array, raw, &record));
    gs_convert(gs_packed_run(raw, array->dtype), gs_array_size(array), GS_FLOAT64, values);
    gs_array_release(array);
    return values;
}

static void check_conversions(gs_device *device, gs_dtype from) {
    enum { COUNT = 301 };
    gs_array source = make_matrix(device, from, 1, COUNT), result;
    for (gs_dtype to = GS_FLOAT16; to <= GS_BOOL; to++) {
        if (!can_store(device, to))
            continue;
        REQUIRE(gs_array_copy(&result, device, to, &source, &record));
        const double *values = consume(&result);
        int wrong = 0;
        for (size_t i = 0; i < COUNT; i++)
            wrong += values[i] != (from == GS_BOOL || to == GS_BOOL ? element(i) != 0 : element(i));
        CHECK(wrong == 0);
    }
    gs_array_release(&source);
}

/* A square matrix plus its transpose, and then plus its first row in place. */
static void check_elementwise(gs_device *device, gs_dtype dtype, size_t dim) {
    gs_array matrix = make_matrix(device, dtype, dim, dim), other = matrix, sum;
    other.stride[0] = 1;
    other.stride[1] = (ptrdiff_t)dim;
    gs_operand operands[] = {{.array = &matrix}, {.array = &other}};
    REQUIRE(gs_apply(&sum, GS_OP_add, operands, GS_NO_DTYPE, &record));
    other = matrix;
    gs_view_drop_axes(&other, 1);
    operands[0].array = &sum;
    REQUIRE(gs_apply_into(&sum, GS_OP_add, operands, GS_NO_DTYPE, &record));
    const double *values = consume(&sum);
    int wrong = 0;
    for (size_t i = 0; i < dim * dim; i++)
        wrong += values[i] != element(i) + element(i % dim * dim + i / dim) + element(i % dim);
    CHECK(wrong == 0);
    gs_array_release(&matrix);
}

static void check_folds(gs_device *device, gs_dtype dtype, size_t rows, size_t columns, int axis) {
    gs_array matrix = make_matrix(device, dtype, rows, columns), sums, running;
    bool backwards = (rows + columns) % 2;
    REQUIRE(
        gs_reduce(&sums, &matrix, &(gs_reduction){GS_SUM, 1U << axis, .dtype = dtype}, &record));
    REQUIRE(gs_scan(&running, &matrix,
                    &(gs_scan_options){GS_SUM, axis, dtype, backwards, .exclusive = true},
                    &record));
    size_t lines = axis ? rows : columns, length = axis ? columns : rows;
    static double totals[MAX_ELEMENTS];
    const double *values = consume(&running);
    int wrong = 0;
    for (size_t line = 0; line < lines; line++) {
        totals[line] = 0;
        for (size_t step = 0; step < length; step++) {
            size_t index = backwards ? length - 1 - step : step;
            size_t at = axis ? line * columns + index : index * columns + line;
            wrong += values[at] != totals[line];
            totals[line] += element(at);
        }
    }
    values = consume(&sums);
    for (size_t line = 0; line < lines; line++)
        wrong += values[line] != totals[line];
    CHECK(wrong == 0);
    gs_array_release(&matrix);
}

/* A variance needs a second pass, and a product needs a state with two fields. */
static void check_other_folds(gs_device *device, gs_dtype dtype) {
    gs_array matrix = make_matrix(device, dtype, 1, 4100), result;
    REQUIRE(gs_reduce(&result, &matrix, &(gs_reduction){GS_VAR, 3, .dtype = GS_FLOAT32}, &record));
    CHECK(*consume(&result) == 2);
    REQUIRE(
        gs_reduce(&result, &matrix, &(gs_reduction){GS_ARGMAX, 2, .dtype = GS_NO_DTYPE}, &record));
    CHECK(*consume(&result) == 2);
    REQUIRE(gs_scan(&result, &matrix, &(gs_scan_options){GS_PROD, 1, .dtype = dtype}, &record));
    const double *values = consume(&result);
    CHECK(values[0] == -2 && values[4099] == 0);
    gs_array_release(&matrix);
}

/* Gathers the nonzero elements, and then scatters them all to just two positions. */
static void check_indexing(gs_device *device, gs_dtype dtype) {
    enum { COUNT = 8305, FOUND = COUNT / 5 * 4 };
    gs_array matrix = make_matrix(device, dtype, 5, COUNT / 5),
             mask = make_matrix(device, GS_BOOL, 1, COUNT);
    gs_array positions, picked;
    REQUIRE(gs_find_true(&positions, &mask, &record));
    CHECK(gs_array_size(&positions) == FOUND);
    const gs_indexer indexer = {.positions = &positions, .axes = 2};
    REQUIRE(gs_take(&picked, &matrix, &indexer, &record));
    const int64_t one = 1;
    const gs_operand operands[] = {{.array = &positions},
                                   {.host = {.data = (const char *)&one, .dtype = GS_INT64}}};
    REQUIRE(gs_apply_into(&positions, GS_OP_bitwise_and, operands, GS_NO_DTYPE, &record));
    REQUIRE(gs_put(&matrix, &indexer, &(gs_operand){.array = &picked}, &record));
    const double *values = consume(&picked);
    int wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += element(i) != 0 && *values++ != element(i);
    values = consume(&matrix);
    CHECK(wrong == 0 && values[0] == element(COUNT - 1) && values[1] == element(COUNT - 2));
    gs_array_release(&mask);
    gs_array_release(&positions);
}

static void check_sequences(gs_device *device, gs_dtype dtype) {
    enum { COUNT = 1027 };
    const double two = 2;
    for (gs_sequence_kind kind = GS_ARANGE; kind <= (gs_is_float(dtype) ? GS_NORMAL : GS_ARANGE);
         kind++) {
        gs_array array;
        gs_run run = gs_packed_run(&two, GS_FLOAT64);
        REQUIRE(gs_array_create(&array, device, dtype, &(gs_shape){1, {COUNT}}, NULL, &record));
        REQUIRE(gs_fill_sequence(&array, &(gs_sequence){kind, 1, run, run}, &record));
        const double *values = consume(&array), means[] = {COUNT + 1, 3, 2};
        double sum = 0;
        for (size_t i = 0; i < COUNT; i++)
            sum += values[i];
        CHECK(fabs(sum / COUNT - means[kind]) < 4 * 2 / sqrt(COUNT)); /* four standard errors */
    }
}

void test_arrays(gs_device *device) {
    /* Long rows, short rows, interleaved lines and columns. Each ends with a partial tile. */
    const size_t shapes[][2] = {{2, 4101}, {70, 33}, {1500, 3}, {140, 12}};
    for (gs_dtype dtype = GS_FLOAT16; dtype <= GS_BOOL; dtype++) {
        if (!can_store(device, dtype))
            continue;
        check_conversions(device, dtype);
        if (dtype == GS_BOOL)
            continue;
        check_elementwise(device, dtype, 16);
        check_elementwise(device, dtype, 19);
        check_sequences(device, dtype);
        if (dtype == GS_FLOAT16 || dtype == GS_INT64)
            continue; /* they are computed like float32 and int32 */
        for (size_t i = 0; i < 2 * GS_COUNT(shapes); i++)
            check_folds(device, dtype, shapes[i / 2][0], shapes[i / 2][1], (int)(i % 2));
        check_other_folds(device, dtype);
        check_indexing(device, dtype);
    }
}
