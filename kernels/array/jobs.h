/* What the host tells each array kernel, in one argument. Constants are words that hold a
 * `number`; see gs_number_from_word.
 *
 * A job's traits choose the formula and the element types. A GPU gets them as constants, so each
 * program is as small as can be; see gs_cl_find_variant. */
#ifndef GS_KERNELS_JOBS_H
#define GS_KERNELS_JOBS_H

#include "kernels/array/nditer.h"
#include "kernels/common/shape.h"
#include "kernels/math/operations.h"

/* Work-items take elements in fours, which is one vector load. */
#define GS_QUAD 4

/* Traits are bytes of one word. */
#define GS_TRAIT(value, place) ((uint64_t)(value) << 8 * (place))
#ifdef GS_TRAITS
#define GS_READ_TRAIT(job, place) ((uint32_t)((uint64_t)GS_TRAITS >> 8 * (place)) & 255)
#else
#define GS_READ_TRAIT(job, place) ((uint32_t)((job).traits >> 8 * (place)) & 255)
#endif

/* The types follow in the walk's order. An input that is a constant has GS_NO_DTYPE. */
enum { GS_TRAIT_OPERATION, GS_TRAIT_MAP_DTYPES };

/* Elements that a work-item of map takes: enough bytes to cover the wait for memory. */
#define GS_MAP_SHARE(may_be_narrow) ((may_be_narrow) ? 2 * GS_QUAD : GS_QUAD)

typedef struct {
    uint64_t traits;
    gs_walk walk; /* of the target, then the inputs */
    uint64_t constants[GS_MAX_INPUTS];
    uint64_t lines, items; /* work-items on each line */
    uint32_t weave_bits;   /* log2 of the lines that neighbouring work-items take turns on */
    uint32_t consecutive;  /* whether a work-item's elements come as fours of neighbours */
    uint32_t inputs_aligned, target_aligned;
} gs_map_job;

/* Each of outer * inner lines is folded along its length. Line o * inner + i has its element j at
 * offset + o * outer_stride + j * stride + i * inner_stride. */
typedef struct {
    uint64_t outer, length, inner;
    int64_t offset, outer_stride, stride, inner_stride;
} gs_lines;

GS_INLINE int64_t gs_line_start(const gs_lines *lines, uint64_t line) {
    uint64_t outer = lines->inner == 1 ? line : line / lines->inner;
    return lines->offset + (int64_t)outer * lines->outer_stride +
           (int64_t)(line - outer * lines->inner) * lines->inner_stride;
}

enum {
    GS_TRAIT_FOLD,
    GS_TRAIT_SKIP_NAN,
    GS_TRAIT_SOURCE,
    GS_TRAIT_TARGET,
    GS_TRAIT_STATISTIC, /* of a reduction */
    GS_TRAIT_GIVES_COUNT
};

/* Bytes of a gs_state, of any `number`. */
#define GS_STATE_BYTES 24

/* Elements that a work-item loads before it waits for any, given the bytes of a `number`. */
#define GS_BATCH(bytes) (64 / (bytes))

typedef struct {
    uint64_t traits;
    gs_lines source;
    uint64_t ddof;
    uint64_t parts, part_length; /* a line is cut into parts, each for one team of work-items */
    uint32_t team_bits;          /* log2 of a team's size */
    uint32_t team_is_adjacent;   /* else neighbouring work-items take neighbouring lines */
    uint32_t aligned;
    uint32_t joins_parts;  /* the second stage: the source is the first one's states */
    uint32_t keeps_states; /* the first of two */
    uint64_t first;        /* where this launch starts; the states hold all that is before it */
} gs_reduce_job;

typedef enum {
    GS_SCAN_WHOLE,    /* no line has a second part */
    GS_SCAN_TOTALS,   /* the first of three phases */
    GS_SCAN_PARTS,    /* the third */
    GS_SCAN_ONE_PASS, /* each part waits for those before it */
    GS_SCAN_REPAIR    /* does that again, in order, if a wait ran out */
} gs_scan_phase;

/* Elements that a work-item of scan_rows scans. NVIDIA's GPUs have 48 KB of local memory. */
#define GS_SCAN_RUN(bytes, is_nvidia) (((is_nvidia) ? 128 : 64) / (bytes))

/* log2 of the elements that span the banks of local memory. */
#define GS_BANK_BITS(bytes) ((bytes) == 4 ? 5 : 4)

/* The one-pass form's board has a header, then at most this many words for each part. */
#define GS_BOARD_HEADER 4
#define GS_BOARD_WORDS 4

typedef struct {
    uint64_t traits;
    gs_lines source, target;
    uint64_t first; /* what an exclusive scan starts with */
    uint64_t parts, part_length;
    uint32_t team_bits, run; /* a team takes a part, and each member `run` elements of it */
    uint32_t exclusive, phase;
    uint32_t patience; /* how often a wait may poll */
    uint32_t pad_bits; /* local memory has a gap after every 2^pad_bits elements, which is
                        * from GS_BANK_BITS to GS_GROUP_BITS, or nowhere */
} gs_scan_job;

enum { GS_INDEXED, GS_DENSE, GS_POSITIONS };

typedef struct {
    gs_walk walk; /* of the indexed array without its indexed axes, the dense one, and positions */
    gs_walk indexed;                       /* those axes */
    uint64_t position_count, lines, quads; /* quads in a line */
    uint32_t bytes, scatters;
} gs_index_job;

typedef enum { GS_RAMP, GS_UNIFORM, GS_NORMAL } gs_sequence_kind;
enum { GS_TRAIT_KIND, GS_TRAIT_DTYPE, GS_TRAIT_DIGITS };

typedef struct {
    uint64_t traits;
    uint64_t count, seed, shift, scale;
} gs_sequence_job;

/* Elements of a mask that one work-item of find_true takes. */
#define GS_MASK_RUN 32

#endif
