/* From raw predictions to faces, as gluonface.inference.decode does it. */
#include <math.h>

#include "faces.h"
#include "model.h"

gluonface_status faces_append(face_list *list, const gluonface_face *face) {
    TRY(buffer_extend(&list->memory, (list->count + 1) * sizeof(candidate)));
    ((candidate *)list->memory.data)[list->count] = (candidate){*face, list->count};
    list->count++;
    return GLUONFACE_OK;
}

static float clamp(float value, float low, float high) { return value < low ? low : value > high ? high : value; }

/* `values` holds the logit, the box (dx, dy, log width, log height) and the landmarks (dx, dy) of one anchor. */
static void place(gluonface_face *face, const float *values, cell at, float side, const int size[2]) {
    const float anchor[2] = {at.column * at.stride + CENTRE_OFFSET, at.row * at.stride + CENTRE_OFFSET};
    for (int axis = 0; axis < 2; axis++) {
        float centre = anchor[axis] + values[1 + axis] * side * SHIFT_UNIT;
        float half = side / 2 * expf(clamp(values[3 + axis], -MAX_LOG_SIZE, MAX_LOG_SIZE) * LOG_SIZE_UNIT);
        face->box[axis] = clamp(centre - half, 0, size[axis]);
        face->box[2 + axis] = clamp(centre + half, 0, size[axis]);
        for (int point = 0; point < 5; point++)
            face->landmarks[point][axis] =
                HAS_LANDMARKS ? anchor[axis] + values[5 + 2 * point + axis] * side * SHIFT_UNIT : NAN;
    }
}

/* Appends the anchors that score at least `threshold` and whose boxes, cut to the image, have an area. */
static gluonface_status candidates(face_list *list, const head_output *head, int width, int height, float threshold) {
    static const float sides[ANCHORS_PER_CELL] = ANCHOR_SIDES;
    const int size[2] = {width, height};
    for (size_t anchor = 0; anchor < head->count * ANCHORS_PER_CELL; anchor++) {
        const float *values = head->values + anchor * VALUES_PER_ANCHOR;
        float score = 1 / (1 + expf(-clamp(values[0], MIN_LOGIT, INFINITY)));
        if (!(score >= threshold)) continue;
        gluonface_face face = {.score = score};
        cell at = head->cells[anchor / ANCHORS_PER_CELL];
        place(&face, values, at, at.stride * sides[anchor % ANCHORS_PER_CELL], size);
        if (box_area(face.box) > 0) TRY(faces_append(list, &face));
    }
    return GLUONFACE_OK;
}

gluonface_status faces_decode(face_list *list, face_list *anchors, const head_output *head, int width, int height,
                              float threshold) {
    list->count = anchors->count = 0;
    TRY(candidates(anchors, head, width, height, BLEND_SHARE * threshold));
    for (size_t index = 0; index < anchors->count; index++)
        if (face_at(anchors, index)->score >= threshold) TRY(faces_append(list, face_at(anchors, index)));
    TRY(faces_suppress(list, width, height));
    return faces_blend(list, anchors, width, height);
}
