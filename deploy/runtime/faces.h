/* Lists of faces: decoding them from the head's output, and removing the duplicates. */
#ifndef FACES_H
#define FACES_H

#include "buffer.h"
#include "network.h"

typedef struct {
    gluonface_face face;
    size_t arrival; /* decides between equal scores */
} candidate;

typedef struct {
    buffer memory;
    size_t count;
} face_list;

static inline gluonface_face *face_at(const face_list *list, size_t index) {
    return &((candidate *)list->memory.data)[index].face;
}

static inline float larger(float a, float b) { return a > b ? a : b; }
static inline float smaller(float a, float b) { return a < b ? a : b; }
static inline float box_area(const float box[4]) { return (box[2] - box[0]) * (box[3] - box[1]); }
static inline float longer_side(const float box[4]) { return larger(box[2] - box[0], box[3] - box[1]); }

static inline float box_intersection(const float a[4], const float b[4]) {
    float width = smaller(a[2], b[2]) - larger(a[0], b[0]), height = smaller(a[3], b[3]) - larger(a[1], b[1]);
    return larger(width, 0) * larger(height, 0);
}

static inline float box_iou(const float a[4], const float b[4]) {
    float shared = box_intersection(a, b);
    return shared / (box_area(a) + box_area(b) - shared);
}

gluonface_status faces_append(face_list *list, const gluonface_face *face);

/* Fills the list with the faces that score at least `threshold`, best first. `anchors` is working memory. */
gluonface_status faces_decode(face_list *list, face_list *anchors, const head_output *head, int width, int height,
                              float threshold);

/* Moves each face of a sorted list to a weighted mean of its `duplicates`, which include the faces themselves, and
 * whose scores are used up. */
gluonface_status faces_blend(face_list *list, face_list *duplicates, int width, int height);

/* Sorts the faces, best first, and removes those that overlap a better one that stays. */
gluonface_status faces_suppress(face_list *list, int width, int height);

/* Removes the faces that lie mostly inside the core of a better one. The list must be sorted. */
gluonface_status faces_drop_parts(face_list *list, int width, int height);

/* Removes those faces after the first `earlier` that have a side below `side` and are the same as one of the first. */
gluonface_status faces_drop_known(face_list *list, size_t earlier, float side, int width, int height);

#endif
