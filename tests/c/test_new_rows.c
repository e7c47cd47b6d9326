/* Tests packing an array on its device, the products of new rows, and the products of pairs. */
#include <math.h>

#include "array/transfer.h"
#include "check.h"
#include "design/pack.h"
#include "models/glm/predict/products.h"
#include "models/glm/rows/pair_products.h"

enum { ROWS = 70, COLUMNS = 3, TILES = 3, VECTORS = 4, BAD_ROW = 33 };

static float x[ROWS][COLUMNS];
static const char *const names[] = {"a", "b", "c"};

static void test_packing(gs_device *device, gs_table table) {
    uint8_t flags[ROWS] = {[BAD_ROW] = GS_ROW_INACTIVE, [ROWS - 1] = GS_ROW_INACTIVE};
    gs_scaling scaling[COLUMNS] = {{.scale = 1}, {.centre = 1, .scale = 2}, {.scale = 1}};
    gs_column_moments moments[COLUMNS];
    gs_tiled_matrix packed = {GS_FLOAT16, COLUMNS, TILES, {0}};
    table.row_flags = flags;
    REQUIRE(gs_buffer_allocate(&packed.buffer, device, TILES * gs_tile_bytes(&packed), &record));
    REQUIRE(gs_pack_columns(&packed, &table, 0, scaling, moments, NULL, &record));
    CHECK(flags[BAD_ROW] == (GS_ROW_INACTIVE | GS_ROW_BAD_X) && flags[ROWS - 1] == GS_ROW_INACTIVE);
    CHECK(moments[1].min == 1 && moments[1].max == ROWS - 1);
    CHECK(2 * moments[1].sum == (ROWS - 1) * (ROWS - 2) / 2.0 - BAD_ROW);
    gs_buffer_release(&packed.buffer);
}

static void test_products(gs_device *device, gs_table table) {
    double vectors[1 + COLUMNS][VECTORS] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    double result[VECTORS][ROWS];
    gs_new_products job = {.vectors = vectors[0], .count = VECTORS, .result = result[0]};
    REQUIRE(device->opencl && device->has_float64
                ? gs_device_products(device, &table, &job, &record)
                : gs_host_products(&(gs_new_rows){.dense = table}, &job, &record));
    for (size_t row = 0; row < ROWS; row++)
        CHECK(result[0][row] == 1 && result[1][row] == x[row][0] && result[3][row] == x[row][2]);
}

static void test_pair_products(gs_device *device) {
    double values[2 * GS_TILE_ROWS], sums[3][3] = {0};
    for (size_t i = 0; i < GS_TILE_ROWS; i++) {
        values[i] = 1;
        values[GS_TILE_ROWS + i] = 2;
    }
    gs_paired_columns matrix = {values, 2, (gs_column_pair[]){{0, 0}, {0, 1}, {1, 1}}, 3};
    gs_glm_design design = {.device = device, .compute = GS_FLOAT32, .tiles = 1};
    REQUIRE(gs_add_pair_products(&design, &matrix, &matrix, sums[0], &record));
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            CHECK(sums[a][b] == ldexp(GS_TILE_ROWS, a + b));
}

void test_new_rows(gs_device *device) {
    for (size_t row = 0; row < ROWS; row++)
        for (size_t j = 0; j < COLUMNS; j++)
            x[row][j] = (float)(row + j);
    x[BAD_ROW][0] = x[BAD_ROW][2] = 1e9F;
    gs_host_array source = {.data = (char *)x,
                            .dtype = GS_FLOAT32,
                            .shape = {2, {ROWS, COLUMNS}},
                            .stride = {sizeof x[0], sizeof x[0][0]}};
    gs_array array;
    REQUIRE(gs_array_from_host(&array, device, GS_FLOAT32, &source, &record));
    gs_table table = {.rows = ROWS, .columns = COLUMNS, .names = names, .array = &array};
    test_packing(device, table);
    test_products(device, table);
    test_pair_products(device);
    gs_array_release(&array);
}
