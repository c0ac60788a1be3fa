/* The public functions. They check their arguments, so that nothing behind them has to. */
#include <stdbool.h>
#include <stdlib.h>

#include "model.h"
#include "search.h"

enum { MAX_THREADS = 256 };

gluonface_status gluonface_create(int threads, gluonface_report report, gluonface_detector **detector) {
    if (!detector) return GLUONFACE_BAD_ARGUMENT;
    *detector = NULL;
    if (threads < 1 || threads > MAX_THREADS) return GLUONFACE_BAD_ARGUMENT;
    gluonface_detector *made = calloc(1, sizeof *made);
    if (!made) return GLUONFACE_OUT_OF_MEMORY;
    gluonface_status status = network_open(threads, report, &made->net);
    if (status == GLUONFACE_OK)
        *detector = made;
    else
        gluonface_destroy(made);
    return status;
}

static bool is_valid(const gluonface_image *image) {
    return image && image->pixels && image->width > 0 && image->height > 0 &&
           image->stride >= (size_t)image->width * 3 && image->stride <= (size_t)PTRDIFF_MAX / image->height &&
           (image->order == GLUONFACE_RGB || image->order == GLUONFACE_BGR);
}

gluonface_status gluonface_detect(gluonface_detector *detector, const gluonface_image *image,
                                  const gluonface_settings *settings, gluonface_face *faces, size_t capacity,
                                  size_t *count) {
    if (!count) return GLUONFACE_BAD_ARGUMENT;
    *count = 0;
    gluonface_settings chosen = settings ? *settings : gluonface_default_settings();
    if (!detector || !is_valid(image) || (capacity && !faces) || !(chosen.threshold >= 0 && chosen.threshold <= 1))
        return GLUONFACE_BAD_ARGUMENT;
    if ((int64_t)image->width * image->height > MAX_PIXELS) return GLUONFACE_IMAGE_TOO_LARGE;

    TRY((chosen.single_pass ? search_once : search_all_sizes)(detector, *image, &chosen));
    const face_list *found = chosen.single_pass ? &detector->pass : &detector->found;
    *count = found->count < capacity ? found->count : capacity;
    for (size_t index = 0; index < *count; index++) faces[index] = *face_at(found, index);
    return found->count > capacity ? GLUONFACE_MORE_FACES : GLUONFACE_OK;
}

void gluonface_destroy(gluonface_detector *detector) {
    if (!detector) return;
    if (detector->net) network_close(detector->net);
    free(detector->shrunk.data);
    free(detector->anchors.memory.data);
    free(detector->pass.memory.data);
    free(detector->found.memory.data);
    free(detector);
}

gluonface_settings gluonface_default_settings(void) {
    return (gluonface_settings){.threshold = SCORE_THRESHOLD, .gate = 1};
}

const char *gluonface_status_text(gluonface_status status) {
    switch (status) {
    case GLUONFACE_OK: return "success";
    case GLUONFACE_MORE_FACES: return "there are more faces than the array holds";
    case GLUONFACE_BAD_ARGUMENT:
        return "a pointer is null, or a size, stride, channel order, threshold or thread count is out of range";
    case GLUONFACE_IMAGE_TOO_LARGE: return "the image has too many pixels";
    case GLUONFACE_OUT_OF_MEMORY: return "the system has no more memory or threads to give";
    case GLUONFACE_WRONG_PROCESSOR: return "this processor lacks instructions that the " TARGET_NAME " library needs";
    case GLUONFACE_NO_GPU: return "the GPU or the driver that the " TARGET_NAME " library needs was not found";
    case GLUONFACE_GPU_FAILED: return "the GPU driver reported an error";
    }
    return "unknown status";
}
