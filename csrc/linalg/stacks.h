/* Between users' arrays and stacks of matrices: NumPy's rules for shapes and types. */
#ifndef GS_LINALG_STACKS_H
#define GS_LINALG_STACKS_H

#include "linalg/workspace.h"

/* Of a matrix. BLAS and the kernels count in 32 bits, and round a side up to whole blocks. */
enum { GS_MAX_DIM_LENGTH = INT32_MAX - 1024 };

typedef struct {
    gs_workspace work;
    gs_shape stack;  /* what the operands' leading axes broadcast to */
    gs_dtype result; /* of floating results */
    const gs_array *a, *b;
} gs_stacks;

typedef enum { GS_ANY_SHAPE, GS_MATRICES, GS_SQUARE_MATRICES } gs_needs;

/* Starts work on `a`, and on `b` unless that is NULL. Results have their floating type. */
void gs_stacks_begin(gs_stacks *s, const gs_array *a, const gs_array *b, gs_needs needs,
                     gs_call *call);

/* One of those, or another whose leading axes fit them. A vector is a column. */
gs_matrix gs_stacks_take(gs_stacks *s, const gs_array *array);

/* Fails, naming both shapes, unless the lengths along which a and b meet are equal. */
void gs_stacks_check_fit(gs_stacks *s, size_t of_a, size_t of_b);

/* Axes of one entry that a result does without. */
enum { GS_NO_ROWS = 1, GS_NO_COLUMNS = 2 };

/* Makes a reference to a result, with the stack's axes. It holds nothing after a failure. */
void gs_stacks_give(gs_stacks *s, gs_array *array, gs_matrix result, int dropped);

/* The same for one that is first rounded to the results' type, which it must not overflow. */
void gs_stacks_give_rounded(gs_stacks *s, gs_array *array, gs_matrix result, int dropped);

#endif
