/* Converts between users' arrays and stacks of matrices, by NumPy's rules for shapes and dtypes. */
#ifndef GS_LINALG_STACKS_H
#define GS_LINALG_STACKS_H

#include "linalg/workspace.h"

/* The limit on each dimension of a matrix. BLAS and the kernels index in 32 bits, and round a
 * dimension up to whole blocks. */
enum { GS_MAX_DIM_LENGTH = INT32_MAX - 1024 };

typedef struct {
    gs_workspace work;
    gs_shape stack;  /* the broadcast shape of the operands' leading axes */
    gs_dtype result; /* the dtype of floating results */
    const gs_array *a, *b;
} gs_stacks;

typedef enum { GS_ANY_SHAPE, GS_MATRICES, GS_SQUARE_MATRICES } gs_shape_requirement;

/* Starts a routine on `a`, and on `b` unless that is NULL. Results have the operands' promoted
 * dtype, or float64 if that is not floating. */
void gs_stacks_begin(gs_stacks *s, const gs_array *a, const gs_array *b,
                     gs_shape_requirement requirement, gs_call *call);

/* Views an operand as a stack. `array` may be `a`, `b`, or another array whose leading axes
 * broadcast to theirs. A vector becomes a column. */
gs_matrix gs_stacks_operand(gs_stacks *s, const gs_array *array);

/* Fails, naming both shapes, unless the dimensions of a and b that must agree are equal. */
void gs_stacks_check_dims(gs_stacks *s, size_t a_length, size_t b_length);

/* Flags for `dropped`: axes of length 1 to leave out of a result. */
enum { GS_DROP_ROW_AXIS = 1, GS_DROP_COLUMN_AXIS = 2 };

/* Sets `array` to a new reference to a result, with the stack's leading axes. After a failure its
 * storage is NULL. */
void gs_stacks_result(gs_stacks *s, gs_array *array, gs_matrix result, int dropped);

/* Like gs_stacks_result, but first rounds to the dtype s->result, and fails if that overflows. */
void gs_stacks_rounded_result(gs_stacks *s, gs_array *array, gs_matrix result, int dropped);

#endif
