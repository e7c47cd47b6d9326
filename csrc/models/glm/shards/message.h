/* A query on its way from a model to its parts, as plain numbers.
 *
 * Each part is an ordinary model, with the scaling and the unit of weights that suit its own rows,
 * so it is packed knowing nothing of the others. A question carries the asker's, which are its
 * frame. The part maps the vectors from that frame to its own, and the answer back. */
#ifndef GS_MODELS_GLM_SHARDS_MESSAGE_H
#define GS_MODELS_GLM_SHARDS_MESSAGE_H

#include "models/glm/query.h"

static inline size_t gs_standardization_size(const gs_glm_design *design) {
    return 1 + 2 * design->columns;
}

void gs_standardization_write(const gs_glm *model, double *standardization);

size_t gs_message_size(const gs_glm_design *design, const gs_query *query);
void gs_message_write(const gs_glm *model, const gs_query *query, double *numbers);

/* Its pointers are into the numbers. */
typedef struct {
    gs_query query;
    double row_parameter; /* the asker's design's */
    const double *standardization;
} gs_message;

/* Fails unless the numbers are a question that this part can answer. */
gs_status gs_message_read(const gs_glm *shard, const double *numbers, size_t size,
                          gs_message *message, gs_call *call);

#endif
